#!/bin/sh
# Installs whichever packages of the given groups (see packages.txt) are missing.
set -eu

wanted=$(for group in "$@"; do sed -n "s/^$group: //p" "$(dirname "$0")/packages.txt"; done)
if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so install the equivalents of these yourself:" $wanted >&2
  exit 0
fi

missing=
for package in $wanted; do
  state=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
  [ "$state" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing

# Debian starts these as services, and the tests only want the programs.
case " $missing " in
  *" prometheus "*) $as_root systemctl disable --now prometheus 2>/dev/null || true ;;
esac
case " $missing " in
  *" nghttp2-proxy "*) $as_root systemctl disable --now nghttpx 2>/dev/null || true ;;
esac
