#!/bin/bash
# build-sanitized.sh TARGETS
#
# Builds in build-address with ASan, UBSan and libFuzzer's coverage, so that the fuzzers and the
# sanitized tests share one build.
set -euo pipefail
exec "$(dirname "$0")/build.sh" build-address "$1" -DCMAKE_CXX_COMPILER=clang++ \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=gold \
  -DCMAKE_CXX_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all \
-fsanitize-coverage=inline-8bit-counters,pc-table"
