#!/bin/sh
# Runs each fuzzer of tests/fuzz. Corpora, logs and the inputs that fail stay in build/fuzz.
# usage: fuzz.sh JOBS SECONDS
set -eu
cmake --preset fuzz
cmake --build --preset fuzz -j "$1" --target fuzz_binary fuzz_manifest fuzz_parquet fuzz_text
build/venv/bin/python -m tests.fuzz.seeds build/fuzz/corpus

cd build/fuzz
export ASAN_OPTIONS=detect_container_overflow=0
printf '%s\n' text parquet manifest binary | xargs -P "$1" -I TARGET sh -c \
  "./fuzz_TARGET corpus/TARGET -max_total_time=$2 -timeout=20 -max_len=8192 -close_fd_mask=2 \
     -artifact_prefix=TARGET- >TARGET.log 2>&1 && tail -n 1 TARGET.log || { tail -n 60 TARGET.log; false; }"
