#!/bin/sh
# Unpacks the wheel of a package, at the version that requirements.txt pins, unless that is done.
# usage: fetch_wheel.sh PACKAGE FOLDER
set -eu
wanted=$(grep "^$1==" "$(dirname "$0")/requirements.txt")
folder=$2
[ "$(cat "$folder/fetched" 2>/dev/null)" != "$wanted" ] || exit 0

rm -rf "$folder"
python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps \
  --no-compile --only-binary=:all: --target "$folder" "$wanted"
echo "$wanted" >"$folder/fetched"
