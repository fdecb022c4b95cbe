#!/bin/bash
# test.sh [CTEST OPTION...]
#
# Installs what is missing, builds everything with warnings as errors, and runs the tests, the
# lab's real traffic among them.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh test
scripts/build.sh build all -DLURCHER_TESTS=ON -DLURCHER_WERROR=ON
ctest --test-dir build --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
