#!/bin/sh
# Debian 12 has no Arrow. Unless the system has one, this puts the C++ libraries and headers of
# Apache's pyarrow wheel into build/arrow.
set -eu
cd "$(dirname "$0")/.."
wanted=$(grep '^pyarrow==' tools/requirements.txt)
! pkg-config --exists parquet || exit 0
[ "$(cat build/arrow/fetched 2>/dev/null)" != "$wanted" ] || exit 0

rm -rf build/arrow
python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps \
  --no-compile --only-binary=:all: --target build/arrow "$wanted"
echo "$wanted" >build/arrow/fetched
