"""Ephemeral jobs, the fixtures, and the manual's examples as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

import execd


def examples(page):
    text = (Path(__file__).parents[2] / "doc" / page).read_text()
    return re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)


def test_ephemeral_jobs(either, work):
    Path("old").write_text("a")
    Path("kept").write_text("a")
    line = "[ ! -e /tmp/x ] && >/tmp/x && rm old && echo b >>kept && echo c >new"
    for saved in None, work.parent / "saved":
        result = either.run(line, ephemeral=True, save_changes=saved, check=True)
        assert result.changes == [("kept", "modified"), ("new", "added"), ("old", "deleted")]
    assert {path.name: path.read_text() for path in work.iterdir()} == {"old": "a", "kept": "a"}
    assert (saved / "new").read_text() == "c\n"


def test_an_ephemeral_line_does_not_move_its_session(embedded):
    with embedded.session() as shell:
        shell.run("mkdir /tmp/d && cd /tmp/d", check=True)
        result = shell.run("pwd", ephemeral=True)
        assert result.returncode == 126 and "is now in" not in result.notes[0]
        assert shell.run("pwd").stdout == b"/tmp/d\n"


def test_the_grader(work):
    submissions = {
        "right": ("print(sum(map(int, open('numbers'))))", "ok"),
        "vandal": ("import os; os.remove('numbers'); print(6)", "changed 'numbers'"),
        "wrong": ("print(7)", "wrong answer"),
        "liar": ("raise SystemExit(137)", "failed with status 137"),
        "cheat": ("print(open('../home/answer').read(), end='')", "failed with status 1"),
        "loop": ("while True: pass", "over its cpu limit"),
        "hog": ("import time; x = b'x' * (200 << 20); time.sleep(99)", "over its memory limit"),
        "storm": ("import os, time\nfor _ in range(6): os.fork()\ntime.sleep(99)",
                  "over its processes limit"),
        "flood": ("while True: print('x' * 999)", "over its output limit"),
        "again": ("print(sum(map(int, open('numbers'))))", "ok")}
    home = work.parent / "home"
    Path("numbers").write_text("1\n2\n3\n")
    (home / "answer").write_text("6\n")
    for name, (program, _) in submissions.items():
        (home / name).write_text(program)
    [grader] = examples("harness.md")
    report = subprocess.run([sys.executable, "-Bc", grader, "../work", "answer", *submissions],
                            cwd=home, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert report.splitlines() == [f"{name}: {said}" for name, (_, said) in submissions.items()]


def test_the_first_examples(work, capsys):
    Path("api/.venv/bin").mkdir(parents=True)
    Path("api/.venv/bin/activate").write_text('pytest() { echo "$1 in ${PWD##*/}" >&2; return 4; }')
    first, session, _ = examples("python.md")
    exec(first, {})
    with execd.Sandbox() as sandbox:
        names = {"execd": execd, "sandbox": sandbox}
        exec(session, names)
    assert (capsys.readouterr().out, names["status"]) == ("0\n\n-q in api\n", 4)


def test_the_fixture(work):
    Path("test_user.py").write_text(examples("python.md")[-1] + """
jobs = []

def test_again(sandbox):
    test_build(sandbox)
    jobs.append(sandbox.start("sleep 999"))

def test_the_job_ended_with_its_test(sandbox):
    assert jobs[0].poll().outcome == "cancelled"
""")
    subprocess.run([sys.executable, "-Bm", "pytest", "-p", "pytest_execd"], check=True)
    assert not Path("out").exists()
