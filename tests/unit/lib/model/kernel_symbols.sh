#!/bin/sh
# The linker keeps one copy of each shared symbol. So every symbol that a kernel object shares must
# be in the namespace of its instruction set, or AVX-512 code could stand in for baseline code.
set -eu
symbols=$(nm --demangle --defined-only --extern-only --print-file-name "$1" | grep ':kernels.cc.o:')
echo "$symbols" | grep -q 'shoal::baseline::kKernels'
! echo "$symbols" | grep -Ev 'shoal::(baseline|avx2|avx512)::|__gxx_personality|__odr_asan'
