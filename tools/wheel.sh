#!/bin/sh
# Builds a manylinux wheel into build/dist. It has a copy of each library that it needs.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/build/wheel-tools
python3 -m venv "$tools"
PATH=$tools/bin:$PATH
grep -E '^(auditwheel|patchelf|wheel)==' tools/requirements.txt |
  xargs pip install --quiet --disable-pip-version-check

draft=$(mktemp -d)
trap 'rm -rf "$draft"' EXIT
pip wheel --disable-pip-version-check --no-deps --wheel-dir "$draft" .
auditwheel repair --zip-compression-level 0 --wheel-dir "$draft/repaired" "$draft"/*.whl
wheel unpack --dest "$draft" "$draft"/repaired/*.whl

# auditwheel lists the Debian packages that it has copied from, whose notices must go with the copies.
about=$(echo "$draft"/shoal-*/shoal-*.dist-info)
mkdir "$about/licenses/debian"
for package in $(grep -o 'pkg:deb/debian/[^@]*' "$about"/sboms/*.json | cut -d/ -f3 | sort -u); do
  package=$(echo "$package" | sed 's/%2[bB]/+/g')
  cp "/usr/share/doc/$package/copyright" "$about/licenses/debian/$package"
done
cp -rL /usr/share/common-licenses "$about/licenses/debian"

mkdir -p build/dist
rm -f build/dist/shoal-*.whl
wheel pack --dest-dir build/dist "$draft"/shoal-*/
