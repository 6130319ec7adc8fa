"""Takes Python's turn for features.c, and prints the time of a job in µs.

    python.py run|run_async|subprocess LINE MCP-ARGUMENTS HISTORY CALLERS JOBS PAUSE-MS
"""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import execd

CALL, LINE, ARGUMENTS = sys.argv[1:4]
HISTORY, CALLERS, JOBS, PAUSE_MS = map(int, sys.argv[4:])


async def median_seconds(runner: execd.Runner) -> float:
    times = []
    for _ in range(JOBS):
        if PAUSE_MS:
            time.sleep(PAUSE_MS / 1000)
        started = time.perf_counter()
        if CALL == "run":
            runner.run(LINE, check=True)
        elif CALL == "run_async":
            await runner.run_async(LINE, check=True)
        else:
            subprocess.run(LINE, shell=True, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    options = json.loads("{" + ARGUMENTS[1:].replace("_seconds", "") + "}")
    with execd.Sandbox(history=bool(HISTORY)) as sandbox, ThreadPoolExecutor(CALLERS) as pool:
        runner = sandbox.with_options(timeout=60, **options)
        runner.run("n=1", check=True)
        time.sleep(0.02)
        started = time.perf_counter()
        medians = list(pool.map(lambda _: asyncio.run(median_seconds(runner)), range(CALLERS)))
        overall = (time.perf_counter() - started) / (CALLERS * JOBS)
    print((overall if CALLERS > 1 else medians[0]) * 1e6)


if __name__ == "__main__":
    main()
