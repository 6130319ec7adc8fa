"""Times the history against git, in the current directory: history_bench.py PROGRAM [FILES]"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import execd

PROGRAM, FILES = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 100_000
ROUNDS = 3 if FILES <= 100_000 else 1


def call(*words: str) -> None:
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def compare(title: str, rounds: int, ours: Callable[[], object], peer: Callable[[], object],
            before: Callable[[], object] = lambda: None) -> None:
    """Prints the medians of rounds in which the two take turns."""
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        before()
        for work, taken in zip((ours, peer), times):
            start = time.perf_counter()
            work()
            taken.append((time.perf_counter() - start) * 1000)
    print(f"{title}: {statistics.median(times[0]):.3f} ms, "
          f"against {statistics.median(times[1]):.3f} ms", flush=True)


def make_tree(top: Path) -> None:
    """Text of 2 KiB on average, with 20 files in a directory."""
    source = random.Random(1)
    text = " ".join(source.choices([source.randbytes(3).hex() for _ in range(2000)], k=1 << 20))
    for number in range(FILES):
        folder = top / str(number // 2000) / str(number // 20 % 100)
        folder.mkdir(parents=True, exist_ok=True)
        start = source.randrange(len(text) - 4096)
        body = text[start:start + source.randrange(4096)]
        (folder / f"{number}.c").write_text(f"{number} {body}")


def forget() -> None:
    for path in Path.home() / ".cache/agent-sandbox/checkouts", Path(".git"):
        shutil.rmtree(path, ignore_errors=True)
    call("git", "init", "-q")
    os.sync()


def main() -> None:
    make_tree(Path.cwd())
    git = ("git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0")
    job = (PROGRAM, "exec", "--history", ":")
    compare("first snapshot, against git add -A", ROUNDS, lambda: call(*job),
            lambda: call("git", "add", "-A"), forget)
    call(*git, "commit", "-qm", "all")
    call(*git, "-c", "pack.window=0", "repack", "-adq")
    call(*job)
    call("git", "status")
    os.sync()
    compare("reopening and a job, against git status", 3 * ROUNDS, lambda: call(*job),
            lambda: call("git", "status"))
    line = "for i in 0 1 2 3 4 5 6 7 8 9; do echo $RANDOM$RANDOM >>0/$i/$((i * 20)).c; done"
    for number in range(10):
        Path(f"../plain/0/{number}").mkdir(parents=True)
    call("git", "init", "-q", "../plain")
    helpers = Path(PROGRAM).parents[1] / "libexec/agent-sandbox"
    with (execd.Sandbox(history=True, helper_dir=helpers) as kept,
          execd.Sandbox(workdir="../plain", helper_dir=helpers) as plain):
        while kept.run(":").notes:
            time.sleep(0.1)
        compare("an empty job, against no history", 2000, lambda: kept.run(":"),
                lambda: plain.run(":"))
        compare("ten files, against no history", 200, lambda: kept.run(line),
                lambda: plain.run(line, cwd="../plain"))
        assert kept.run(line).change_count == 10


main()
