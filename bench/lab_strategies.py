#!/usr/bin/env python3
"""Compares the strategies on real Soft-RoCE traffic, by the experiments that each takes to its first finding.

No flow of the space overflows the lab's switch alone; two large ones into one port do. The lab needs idle cores.
"""

import argparse
import json
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

SPACE = """
seconds: 0.3
flows: 1..2
flow: {direction: across, op: [send, write, read], size: 4KiB..16KiB, qps: 1..3, send_depth: 1..4}
"""


def first_finding(args: argparse.Namespace, strategy: str, seed: int) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        space, out = Path(scratch, "space.yaml"), Path(scratch, "out")
        space.write_text(SPACE)
        command = [args.lurcher, "run", space, "--testbed", "lab", "--strategy", strategy, "--seed", str(seed),
                   "--experiments", str(args.experiments), "--out", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as campaign:
            for line in campaign.stderr or []:
                if line.startswith("found:"):
                    campaign.send_signal(signal.SIGINT)
        report = json.loads((out / "report.json").read_text())
    return next(iter(report["findings"]), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lurcher", default="build/lurcher")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--experiments", type=int, default=250)
    parser.add_argument("--strategies", nargs="+", default=["anneal", "random", "collie"])
    args = parser.parse_args()

    for strategy in args.strategies:
        for seed in range(1, args.seeds + 1):
            finding = first_finding(args, strategy, seed)
            result = (f"seen at experiment {finding['first_seen']}, minimised in {finding['experiments']}: "
                      f"{finding['summary']}" if finding else f"nothing in {args.experiments}")
            print(f"{strategy} seed {seed}: {result}", flush=True)


if __name__ == "__main__":
    main()
