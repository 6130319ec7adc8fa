"""Times the interpreter against dash and bash, and prints rows of doc/performance.md.

    shell_bench.py AGENT-SANDBOX SOURCE-DIRECTORY [WORD...]

Run it in an empty directory. Words pick the rows whose titles hold them. Each time is the median of
interleaved runs of the whole program, ours with its default confinement, and every shell must print
the same.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

ROUNDS, LEAST_ROUNDS = 5, 3
PATIENCE_S = 2  # after which the least number of rounds will do
TIMEOUT_S = 60


class Work(NamedTuple):
    title: str
    script: str  # gets the size as $n
    size: int = 0
    target: str = ""
    setup: str = ""  # run by bash, untimed


LINES = "seq -f 'line %g of some ordinary text' $n >lines"
READ = 'while read -r line; do last=$line; done'
COUNT = 'i=0; while [ $i -lt $n ]; do {}; i=$((i + 1)); done; echo "$x"'

TUNED = [
    Work("arithmetic loop", COUNT.format("x=$(((x + i * 3) % 1000))"), 300000, "2x"),
    Work("string operations and `case`",
         COUNT.format("p=/usr/lib/file$i.tar.gz; b=${p##*/}; x=${b%%.*}-${#p}; "
                      "case $b in *.zip) x=;; file*[05].*) x=$x+;; *) ;; esac"), 150000, "2x"),
    Work("function calls", 'f() { local a="$1"; x=$a$2; return 0; }; ' + COUNT.format("f $i b"),
         200000, "2x"),
    Work("`while read` from a pipe", f'cat lines | {{ {READ}; echo "$last"; }}', 50000,
         "1.5x", LINES),
    Work("`while read` from a file", f'{READ} <lines; echo "$last"', 50000, "3x", LINES),
    Work("`while read` from a pipe, short lines", f'seq $n | {{ {READ}; echo "$last"; }}', 100000,
         "1.5x"),
    Work("`while read` from a file, short lines", f'{READ} <lines; echo "$last"', 100000,
         "3x", "seq $n >lines"),
    Work("`$(builtin)`", COUNT.format("x=$(echo $i)"), 3000, "10x"),
    Work("`$(function)`", 'f() { printf "%s\\n" "$1"; }; ' + COUNT.format("x=$(f $i)"), 3000,
         "10x"),
    Work("`echo x \\| program`", COUNT.format("echo x | cat >/dev/null"), 300, "1.1x"),
]

EACH = "for ((i = 0; i < n; i++)); do {}; done; "
TEXT = "printf -v x '%*s' $((n / 4)) ''; x=${x// /ab c}; "

WIDE = [
    Work("indexed array", EACH.format('a+=("v$i")') + EACH.format("x=${a[i]}") +
         'b=("${a[@]}"); for x in "${b[@]}"; do :; done; echo $x', 20000),
    Work("array as a queue", 'a=($(seq $n)); ' + EACH.format("x=${a[i]}; unset 'a[i]'") + "echo $x",
         20000),
    Work("associative array", "declare -A m; " + EACH.format("m[k$i]=$i") +
         'for k in "${!m[@]}"; do ((x += m[$k])); done; echo $x', 20000),
    Work("`mapfile`", "mapfile -t a <lines; cat lines | { mapfile b; echo ${#a[@]} ${#b[@]}; }",
         20000, setup=LINES),
    Work("`printf` and `[[ ]]`",
         EACH.format("printf -v x '%05d %s' $i a; [[ $x == *5\\ a || $x =~ ^0+(1.) ]] && ((++y))") +
         "echo $y", 5000),
    Work("`shift` through arguments",
         "set -- $(seq $n); while (($#)); do x=$1; shift; done; echo $x", 10000),
    Work("glob over files", "set -- files/*; echo $#; set -- files/*7*.c; echo $#", 30000,
         setup="mkdir files; seq -f files/%.0f.c $n | xargs touch"),
    Work("`${x//a/b}`", TEXT + "y=${x//a/bb}; z=${x//[bc]}; echo ${#y} ${#z}", 100000),
    Work("`+=` on a string", EACH.format("x+='some more text'") + "echo ${#x}", 20000),
    Work("a string by characters", TEXT + EACH.format("y=${x:i:1}") + "echo $y", 2000),
    Work("a string by characters, not ASCII", "LC_ALL=C.UTF-8; " + TEXT.replace("ab c", "aé €") +
         "for ((i = 0; i < ${#x}; i++)); do y=${x:i:1}; done; echo $y", 2000),
    Work("`+=` on an element", EACH.format("a[i % 2]+='some more text'") + "echo ${#a[0]}", 20000),
    Work("pipeline of stages", "p='seq 1000'; " + EACH.format("p+=' | cat'") + 'eval "$p" | wc -l',
         100),
    Work("large environment", EACH.format("export v$i=value$i") +
         "for j in {1..50}; do x=$j /bin/true; done; env | grep -c ^v", 1000),
]


def time_once(command: list[str], folder: str) -> tuple[float, bytes]:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True,
                          stdout=subprocess.PIPE, timeout=TIMEOUT_S)
    return time.perf_counter() - start, done.stdout


def race(commands: list[list[str]], same_output: bool = True) -> list[float]:
    times: list[list[float]] = [[] for _ in commands]
    outputs = set()
    start = time.perf_counter()
    while len(times[0]) < (ROUNDS if time.perf_counter() - start < PATIENCE_S else LEAST_ROUNDS):
        for command, series in zip(commands, times):
            seconds, output = time_once(command, "run")
            series.append(seconds)
            outputs.add(output)
    if same_output and len(outputs) != 1:
        sys.exit(f"the shells disagree: {outputs}")
    return [statistics.median(series) for series in times]


def measure(work: Work, size: int, shells: list[list[str]]) -> list[float]:
    os.mkdir("run")
    subprocess.run(["bash", "-ec", f"n={size}; {work.setup or ':'}"], cwd="run", check=True)
    with open("run/script", "w", encoding="utf-8") as script:
        script.write(f"n={size}\n{work.script}\n")
    times = race([shell + ["script"] for shell in shells])
    shutil.rmtree("run")
    return times


def measure_configure(program: str, source: str) -> list[float]:
    """Through links, since configure refuses a source tree that has been configured in place."""
    os.makedirs("run/source")
    for name in set(os.listdir(source)) - {"config.status", ".git"}:
        os.symlink(f"{source}/{name}", f"run/source/{name}")
    shells = [[program, "exec", "--read", source, "-f"], ["dash"]]
    times = race([shell + ["source/configure", "-q"] for shell in shells], same_output=False)
    shutil.rmtree("run")
    return times


def row(work: str, peer: str, times: list[float], target: str, growth: str = "") -> None:
    ours, theirs = (f"{seconds * 1000:.0f} ms" for seconds in times)
    ratio = f"{times[1] / times[0]:.2f}x{growth}"
    print(f"| {work} | `exec -f` | {ours} | {peer} | {theirs} | {ratio} | {target} |", flush=True)


def main(program: str, source: str, *words: str) -> None:
    def wanted(title: str) -> bool:
        return not words or any(word in title for word in words)

    ours = [program, "exec", "-f"]
    for work in TUNED:
        if wanted(work.title):
            row(work.title, "dash", measure(work, work.size, [ours, ["dash"]]), work.target)
    if wanted("configure"):
        row("this project's `configure`", "dash", measure_configure(program, source), "1x")
    for work in WIDE:
        if wanted(work.title):
            times = measure(work, work.size, [ours, ["bash"]])
            growth = measure(work, work.size * 10, [ours])[0] / times[0]
            row(f"{work.title}, {work.size:,}", "bash", times, "", f"; grows {growth:.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
