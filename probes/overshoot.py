#!/usr/bin/env python3
"""How far jobs get past their limits. Usage: overshoot.py AGENT-SANDBOX

Each job stops by itself, at a few times its limit.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROUNDS = 15
Report = dict[str, Any]
# Each process of the storm prints a line and then starts two more.
STORM = "f() { echo; (($1)) && { f $(($1 - 1)) & f $(($1 - 1)) & }; exec sleep 2; }; f 8"
CASES: list[tuple[str, str, str, Callable[[Report, str], float]]] = [
    (
        "--max-memory=100M",
        "dd if=/dev/zero of=/dev/null bs=400M count=5",
        "MiB",
        lambda report, _: float(report["peak_memory_bytes"]) / 2**20,
    ),
    ("--max-processes=128", STORM, "processes", lambda _, out: out.count("\n")),
    (
        "--max-cpu=250ms",
        "ulimit -t 1; yes >/dev/null & yes >/dev/null",
        "ms",
        lambda report, _: float(report["user_us"] + report["system_us"]) / 1000,
    ),
]


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory:
        for option, line, unit, reached in CASES:
            figures, verdicts = [], 0
            for _ in range(ROUNDS):
                command = [str(program), "exec", "--report=report", option, line]
                run = subprocess.run(
                    command, cwd=directory, capture_output=True, text=True, check=False
                )
                report = json.loads(Path(directory, "report").read_text())
                verdicts += report["outcome"] == "limit"
                figures.append(reached(report, run.stdout))
            print(
                f"{option}: median {statistics.median(figures):.0f}, "
                f"worst {max(figures):.0f} {unit}; {verdicts} of {ROUNDS} verdicts"
            )


if __name__ == "__main__":
    main()
