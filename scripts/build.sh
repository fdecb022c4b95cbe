#!/bin/bash
# build.sh FOLDER TARGETS [CMAKE OPTION...]
#
# Configures FOLDER and builds TARGETS in it. Each library is one translation unit, which makes
# a first build about three times faster.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1
read -ra targets <<<"$2"
shift 2

[ -f "$folder/CMakeCache.txt" ] || set -- -G Ninja -DCMAKE_UNITY_BUILD=ON "$@"
cmake -S . -B "$folder" --log-level=WARNING "$@" >&2
cmake --build "$folder" --target "${targets[@]}" --parallel "$(nproc)" >&2
