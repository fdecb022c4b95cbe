#!/bin/bash
# build.sh FOLDER TARGET [CMAKE OPTION...]
#
# Configures FOLDER and builds TARGET in it. Each library is one translation unit, which makes a
# first build about three times faster.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1
target=$2
shift 2

[ -f "$folder/CMakeCache.txt" ] || set -- -G Ninja -DCMAKE_UNITY_BUILD=ON "$@"
cmake -S . -B "$folder" --log-level=WARNING "$@" >&2
cmake --build "$folder" --target "$target" --parallel "$(nproc)" >&2
