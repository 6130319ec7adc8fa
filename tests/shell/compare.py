"""Runs scripts under our shell and under bash, and compares what they do.

    compare.py PROGRAM FILE.cases...
    compare.py PROGRAM --seeds FIRST COUNT

In a file of cases each line is a script, unless it is blank or starts with "#". A line that starts
with "| " belongs to the script before it. Standard output and the status must be the same, and so
must whether there was a message.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from generate import generate

SKIPPED = 77
BASH = "/bin/bash"
PATIENCE_S = 120


def read_cases(path):
    cases = []
    with open(path, encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            if line.startswith("|"):
                cases[-1][1] += line[2:] or "\n"
            elif line.strip() and not line.startswith("#"):
                cases.append([f"{os.path.basename(path)}:{number}", line])
    return cases


def observe(command, root):
    work = os.path.join(root, "work")
    os.mkdir(work)
    env = {"PATH": "/usr/bin:/bin", "HOME": work, "LC_ALL": "C.UTF-8"}
    try:
        done = subprocess.run(command + ["../case"], cwd=work, env=env, stdin=subprocess.DEVNULL,
                              capture_output=True, timeout=PATIENCE_S, start_new_session=True)
    except subprocess.TimeoutExpired:
        return "hang", command[0].encode(), b""
    finally:
        shutil.rmtree(work, ignore_errors=True)
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return status, done.stdout, done.stderr


def difference(program, name, script):
    with tempfile.TemporaryDirectory() as root:
        with open(os.path.join(root, "case"), "w", encoding="utf-8") as file:
            file.write(script)
        want = observe([BASH], root)
        got = observe([program, "exec", "--unconfined", f"--drain-grace={PATIENCE_S}", "-f"], root)
    if want[:2] == got[:2] and bool(want[2]) == bool(got[2]):
        return None
    return f"FAIL {name}\n{script}  bash: {want}\n  ours: {got}"


def ships_the_reference():
    release = platform.freedesktop_os_release()
    return (release["ID"], release.get("VERSION_ID")) in {("debian", "12"), ("debian", "13"),
                                                          ("ubuntu", "24.04")}


def main(program, *arguments):
    version = subprocess.check_output([BASH, "-c", "echo $BASH_VERSION"], env={}, text=True,
                                      stdin=subprocess.DEVNULL)
    if not version.startswith("5.2."):
        print(f"The reference is bash 5.2, and {BASH} is {version}")
        return 1 if ships_the_reference() else SKIPPED
    if arguments[0] == "--seeds":
        first, count = map(int, arguments[1:])
        cases = [(f"seed {seed}", generate(seed)) for seed in range(first, first + count)]
    else:
        cases = [case for path in arguments for case in read_cases(path)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda case: difference(os.path.abspath(program), *case), cases)
        failures = list(filter(None, results))
    print(*failures, f"{len(cases) - len(failures)} of {len(cases)} agree with bash", sep="\n")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
