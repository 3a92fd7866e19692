#!/bin/sh
# Debian 12 has no Arrow. Unless the system has one, this puts the C++ libraries and headers of
# Apache's pyarrow wheel into build/arrow.
set -eu
cd "$(dirname "$0")/.."
pkg-config --exists parquet || tools/fetch_wheel.sh pyarrow build/arrow
