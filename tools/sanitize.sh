#!/bin/sh
# The tests under AddressSanitizer with UBSan, and the threaded parts under ThreadSanitizer.
# usage: sanitize.sh JOBS [asan|tsan]...
set -eu
jobs=$1
shift
[ $# -gt 0 ] || set -- asan tsan

for preset in "$@"; do
  cmake --preset "$preset"
  cmake --build --preset "$preset" -j "$jobs"

  # A process that trips a sanitizer is replaced like any other, and its job may well succeed. So
  # reports go to files, and any finding there is a failure.
  reports=$PWD/build/$preset/reports
  rm -rf "$reports"
  mkdir "$reports"
  export ASAN_OPTIONS="log_path=$reports/asan:handle_segv=0:detect_container_overflow=0"
  export UBSAN_OPTIONS="log_path=$reports/ubsan:print_stacktrace=1"
  export TSAN_OPTIONS="log_path=$reports/tsan:suppressions=$PWD/tools/tsan.supp"
  export SHOAL_BINARY="$PWD/build/$preset/shoal"

  status=0
  if [ "$preset" = asan ]; then
    ctest --test-dir build/asan -j "$jobs" --output-on-failure || status=1
    build/venv/bin/python -m pytest -k "not test_generated_clicks" || status=1
  else
    ctest --test-dir build/tsan -j "$jobs" --output-on-failure -R Rpc || status=1
    build/venv/bin/python -m pytest tests/e2e/test_chaos.py tests/e2e/test_rest.py || status=1
  fi
  # A process that is killed during its leak check leaves a file with no finding in it.
  for report in $(grep -rlE 'Sanitizer:|runtime error:' "$reports"); do
    cat "$report"
    status=1
  done
  [ $status = 0 ] || exit 1
done
