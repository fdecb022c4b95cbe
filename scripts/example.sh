#!/bin/bash
# example.sh DIR
#
# Makes reports/example, with the README's picture, from the campaign in DIR. Needs Chromium.
set -euo pipefail
campaign=$(realpath "${1:?give the folder of a campaign}")
cd "$(dirname "$0")/.."
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT

"${LURCHER:-build/lurcher}" report "$campaign" --out reports/example
chromium --headless --no-sandbox --disable-gpu --disable-background-networking --hide-scrollbars \
  --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$profile" --window-size=1160,1150 \
  --screenshot="$PWD/reports/example/report.png" "file://$PWD/reports/example/report.html" 2>/dev/null
