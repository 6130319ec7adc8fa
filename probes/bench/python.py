"""Times the Python module against subprocess.run, at 1 and at 8 callers.

    python.py AGENT-SANDBOX     run it in an empty directory, with HOME elsewhere
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import execd

ROUNDS, JOBS_A_ROUND = 9, 160
FEATURES: dict[str, Callable[[execd.Runner], execd.Runner]] = {
    "Plain": lambda runner: runner,
    "Limits": lambda runner: runner.with_options(max_memory_bytes=256 << 20, max_processes=64,
                                                 max_cpu=10, max_file_size_bytes=1 << 20),
    "Session": lambda runner: runner.session(),
    "Ephemeral": lambda runner: runner.with_options(ephemeral=True),
}

# Runs that many jobs with each runner, and all the runners at once.
Driver = Callable[[list[execd.Runner], int], None]


def in_threads(run: Callable[[execd.Runner], object]) -> Driver:
    def drive(runners: list[execd.Runner], jobs: int) -> None:
        def call(runner: execd.Runner) -> None:
            for _ in range(jobs):
                run(runner)

        with ThreadPoolExecutor(len(runners)) as pool:
            list(pool.map(call, runners))
    return drive


def in_tasks(runners: list[execd.Runner], jobs: int) -> None:
    async def call(runner: execd.Runner) -> None:
        for _ in range(jobs):
            await runner.run_async(":", check=True)

    async def call_all() -> None:
        await asyncio.gather(*map(call, runners))

    asyncio.run(call_all())


def time_us(drive: Driver, runners: list[execd.Runner]) -> float:
    time.sleep(0.05)
    drive(runners, 2)
    started = time.perf_counter()
    drive(runners, JOBS_A_ROUND // len(runners))
    return (time.perf_counter() - started) / JOBS_A_ROUND * 1e6


def print_rows(embedded: execd.Sandbox, connected: execd.Sandbox, callers: int) -> None:
    ours = in_threads(lambda runner: runner.run(":", check=True))
    peer = in_threads(lambda _: subprocess.run(":", shell=True, check=True))
    ways = {"`run`": (ours, embedded), "`run`, to a daemon": (ours, connected),
            "`run_async`": (in_tasks, embedded), "`subprocess.run`": (peer, embedded)}
    cells = {(way, feature): (drive, [make(sandbox) for _ in range(callers)])
             for way, (drive, sandbox) in ways.items() for feature, make in FEATURES.items()
             if drive is not peer or feature == "Plain"}
    rounds = [{key: time_us(*cell) for key, cell in cells.items()} for _ in range(ROUNDS)]
    us = {key: statistics.median(times[key] for times in rounds) for key in cells}
    for way in ways:
        row = [f"{us[way, name]:.0f} µs" if (way, name) in us else "" for name in FEATURES]
        ratio = us["`subprocess.run`", "Plain"] / us[way, "Plain"]
        print(f"| {way} | {callers} | {' | '.join(row)} | {ratio:.2f}x |", flush=True)


def main() -> None:
    print(f"| Through | Callers | {' | '.join(FEATURES)} | Plain against `subprocess.run` |")
    print("| --- " * 7 + "|")
    with subprocess.Popen([sys.argv[1], "serve", "--socket", "../socket"],
                          stderr=subprocess.DEVNULL) as daemon:
        try:
            while not os.path.exists("../socket") and daemon.poll() is None:
                time.sleep(0.1)
            with execd.Sandbox() as embedded, execd.Sandbox.connect("../socket") as connected:
                for callers in 1, 8:
                    print_rows(embedded, connected, callers)
        finally:
            daemon.terminate()


if __name__ == "__main__":
    main()
