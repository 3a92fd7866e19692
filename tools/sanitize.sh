#!/bin/sh
# The tests under AddressSanitizer with UBSan, and the threaded parts under ThreadSanitizer.
# usage: sanitize.sh JOBS [asan|tsan]...
set -eu
jobs=$1
shift
[ $# -gt 0 ] || set -- asan tsan

for preset in "$@"; do
  cmake --preset "$preset"
  cmake --build --preset "$preset" -j "$jobs" --target shoal shoal_tests
  [ "$preset" = tsan ] || cmake --build --preset "$preset" -j "$jobs" --target shoal_sim

  # A process that trips a sanitizer is replaced like any other, and its job may well succeed. So
  # reports go to files, and any finding there is a failure.
  reports=$PWD/build/$preset/reports
  rm -rf "$reports"
  mkdir "$reports"
  export ASAN_OPTIONS="log_path=$reports/asan:handle_segv=0:detect_container_overflow=0"
  export UBSAN_OPTIONS="log_path=$reports/ubsan:print_stacktrace=1"
  # Debian's libraries are not instrumented, so only the accesses of our own code are checked.
  export TSAN_OPTIONS="log_path=$reports/tsan:handle_segv=0:ignore_noninstrumented_modules=1"
  TSAN_OPTIONS="$TSAN_OPTIONS:suppressions=$PWD/tools/tsan.supp"
  export SHOAL_BINARY="$PWD/build/$preset/shoal"

  # Only the operator is sanitized in the cluster's test; the pods get the release build.
  export SHOAL_POD_BINARY="$PWD/build/release/shoal"

  status=0
  pytest() {
    build/venv/bin/python -m pytest -n "$jobs" --dist loadgroup --no-loadscope-reorder \
      --chaos-runs 1 -m 'not unsanitized' "$@" || status=1
  }
  if [ "$preset" = asan ]; then
    ctest --test-dir build/asan -j "$jobs" --output-on-failure || status=1
    # The tests of a model's quality would repeat the same arithmetic for most of an hour.
    pytest tests/e2e -k 'not (test_port_limits or test_real_data or test_quality or test_models or test_lag)'
    # These cap a master's memory, of which the usual quarantine of freed blocks would take most.
    ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=16
    pytest tests/e2e/security/test_port_limits.py
  else
    ctest --test-dir build/tsan -j "$jobs" --output-on-failure -R 'Rpc|Http|TaskFetcher|CandidateIndex' || status=1
    # Several threads in each ps and worker, however few cores there are.
    export SHOAL_CPUS=3
    # librdkafka starts C11 threads, which GCC's ThreadSanitizer does not notice, and then crashes in.
    pytest tests/e2e --ignore tests/e2e/streams/test_kafka.py -k 'test_rest or test_access or test_mutual_tls or test_copies or is_exactly_once or gives_the_same_bits or number_of_cores or test_a_server_ or test_it_follows_a_job or leave_the_server'
    unset SHOAL_CPUS
  fi
  pytest tests/cluster -k operator_outside
  # A process that is killed during its leak check leaves a file with no finding in it.
  for report in $(grep -rlE 'Sanitizer:|runtime error:' "$reports"); do
    cat "$report"
    status=1
  done
  [ $status = 0 ] || exit 1
done
