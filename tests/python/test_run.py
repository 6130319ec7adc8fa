import errno
import math
import asyncio
import os
import pickle
import signal
import subprocess
from pathlib import Path

import pytest

import execd


def test_a_line(either, work):
    result = either.run("printf 'a\\0b' | cat; echo oops >&2; exit 3")
    assert (result.returncode, result.stdout, result.stderr) == (3, b"a\0b", b"oops\n")
    assert (result.outcome, result.limit, result.cwd) == ("exited", None, str(work))
    assert ["cat"] in [stage.argv for stage in result.stages]
    assert isinstance(result, subprocess.CompletedProcess)
    assert pickle.loads(pickle.dumps(result)) == result


def test_words_stay_words(either):
    words = ["", "a b", "$(x) '\n", os.fsdecode(b"\xff")]
    result = either.run([Path("/usr/bin/printf"), "[%s]", *words])
    assert result.stdout == b"[][a b][$(x) '\n][\xff]"
    assert result.stages[0].argv[2:4] == ["", "a b"]
    assert either.run("echo a", shell=False).returncode == 127
    assert either.run("echo a", shell=True, capture_output=True).stdout == b"a\n"


def test_input_and_text(either):
    data = os.urandom(3 << 20)
    assert either.run("cat", input=data).stdout == data
    assert either.run("cat", input=bytearray(b"a\0b")).stdout == b"a\0b"
    assert either.run("cat").stdout == b""
    assert either.run("cat; printf '\\377'", input="é", text=True).stdout == "é\ufffd"
    assert either.run("wc -c", input="é", encoding="latin-1").stdout == "1\n"
    with pytest.raises(UnicodeDecodeError):
        either.run("printf '\\377'", errors="strict")


def test_wiring(either, work, capfd):
    line = "echo 1; echo 2 >&2; echo 3"
    assert either.run(line, stderr=subprocess.STDOUT).stdout == b"1\n2\n3\n"
    result = either.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert (result.stdout, result.stderr) == (b"", b"2\n")
    with open("file", "w") as file:
        file.write("0\n")
        either.run(line, stdout=file)
    with open("file") as file:
        assert either.run("cat", stdin=file).stdout == b"0\n1\n3\n"
    either.run(line, capture_output=False)
    assert capfd.readouterr() == ("1\n3\n", "2\n")


def test_check_and_timeout(either):
    with pytest.raises(subprocess.CalledProcessError) as failed:
        either.run("echo a; exit 5", check=True)
    assert (failed.value.returncode, failed.value.stdout) == (5, b"a\n")
    assert pickle.loads(pickle.dumps(failed.value)).result == failed.value.result
    for timeout in 0.05, 1e-9, 0, -1:
        with pytest.raises(subprocess.TimeoutExpired) as late:
            either.run("sleep 999", timeout=timeout)
        assert (late.value.result.returncode, late.value.timeout) == (124, timeout)
    assert pickle.loads(pickle.dumps(late.value)).result == late.value.result
    assert either.run("exit 124", timeout=math.inf).outcome == "exited"


def test_options(embedded, work):
    (work / "sub").mkdir()
    result = embedded.run("echo $A ${PWD##*/} $(umask); cd /", env={"A": "x=y"}, cwd="sub", umask=0)
    assert (result.stdout, result.cwd) == (b"x=y sub 0000\n", "/")
    assert embedded.run("stty size", tty=True, rows=7, columns=9).stdout == b"7 9\r\n"
    result = embedded.run("seq 9999", max_output_bytes=100, notes="report")
    assert result.truncated and len(result.stdout) + result.stdout_dropped == 48888
    result = embedded.run("sleep 999 >/dev/null 2>&1 &", drain_grace=0, terminate_grace=0)
    assert len(result.leftovers) == 1 and result.leftovers[0].pid > 0 and result.notes


def test_grants(work):
    outside = work.parent / "home/file"
    outside.write_text("secret")
    with execd.Sandbox(env={"A": "1"}) as sandbox:
        result = sandbox.run(f"echo $A; cat {outside}")
        assert result.stdout == b"1\n"
        assert [denial[:2] for denial in result.denials] == [("read", str(outside))]
    with execd.Sandbox(read=[outside]) as sandbox:
        assert sandbox.run(["cat", outside]).stdout == b"secret"
    for name in "ab":
        (work / name).write_text(name)
    with execd.Sandbox(deny=[work / "a"], read_only=[work / "b"]) as sandbox:
        assert sandbox.run("cat a; echo job >b; cat b").stdout == b"b"
    with pytest.raises(OSError, match="absent.json"):
        execd.Sandbox(profile="absent.json")
    with pytest.raises(TypeError, match="allow takes a list"):
        execd.Sandbox(allow="/srv")
    with pytest.raises(ValueError, match="open_ports"):
        execd.Sandbox(open_ports=[65536 + 80])


@pytest.mark.parametrize("limit, line, options", [
    ("memory", "python3 -c 'x = b\"x\" * (200 << 20); import time; time.sleep(999)'",
     {"max_memory_bytes": 50 << 20}),
    ("processes", "for i in $(seq 40); do sleep 999 & done; wait", {"max_processes": 10}),
    ("cpu", "while :; do :; done", {"max_cpu": 0.05}),
    ("file_size", "head -c 9999 /dev/zero >file", {"max_file_size_bytes": 1000}),
    ("output", "yes", {"max_output_bytes": 1000, "on_max_output": "end"})])
def test_limits(either, limit, line, options):
    result = either.run(line, timeout=60, **options)
    assert (result.returncode, result.outcome, result.limit) == (137, "limit", limit)
    assert result.notes and result.duration > 0


def test_bad_arguments_run_nothing(embedded, work):
    for options, error in [
            ({"timeuot": 1}, TypeError), ({"timeout": "1"}, TypeError),
            ({"timeout": math.nan}, TypeError), ({"max_memory_bytes": "1G"}, TypeError),
            ({"max_memory_bytes": -1}, ValueError), ({"max_file_size_bytes": 0}, ValueError),
            ({"max_processes": 2**32}, ValueError), ({"umask": 0o1777}, ValueError),
            ({"cwd": "a\0b"}, ValueError), ({"env": {"A=B": "c"}}, ValueError),
            ({"wiring": "direct"}, ValueError), ({"stdout": subprocess.STDOUT}, ValueError),
            ({"stdin": subprocess.PIPE}, ValueError), ({"stdout": 2**32 + 1}, ValueError),
            ({"input": 5}, TypeError), ({"encoding": "none"}, LookupError),
            ({"errors": "none"}, LookupError), ({"stdout": 999}, OSError), ({"rows": 5}, OSError)]:
        with pytest.raises(error):
            embedded.run(">ran", **options)
    with pytest.raises(ValueError, match="NUL"):
        embedded.run(">ran\0; exit 1")
    with pytest.raises(ValueError, match="shell=True"):
        embedded.run(["touch", "ran"], shell=True)
    with pytest.raises(OSError, match="no program") as refused:
        embedded.run([])
    assert refused.value.errno == errno.EINVAL and not (work / "ran").exists()


def test_sessions(either):
    with either.session("one") as one, either.session() as other:
        one.run("cd /usr; x=1; f() { echo $x $PWD; }")
        assert other.run("echo $x").stdout == b"\n"
        assert one.run("f").stdout == either.run("f", session="one").stdout == b"1 /usr\n"
        assert either.sessions() == sorted(["one", other.name])
    assert either.sessions() == []
    either.session("unused").close()


def test_a_runner_has_defaults_and_ends_only_its_own_jobs(either):
    outer = either.start("sleep 999")
    with either.with_options(input="a", umask=0o77) as runner:
        assert runner.run("cat; umask", input="b").stdout == b"b0077\n"
        inner = runner.with_options(timeout=99).start("sleep 999")
    assert inner.wait().outcome == "cancelled" and outer.poll() is None
    either.close()
    assert outer.wait().outcome == "cancelled"
    with pytest.raises(ValueError, match="closed"):
        runner.run(":")


def test_streaming(either):
    os.mkfifo("go")
    line = "printf 'a\\303'; read <go; printf '\\251\\303'; printf b >&2; exit 2"
    with either.stream(line, text=True) as job:
        assert next(iter(job)) == ("stdout", "a")
        Path("go").write_text("\n")
        rest = list(job)
        assert "".join(data for name, data in rest if name == "stdout") == "é\ufffd"
        assert ("stderr", "b") in rest and job.wait().returncode == 2
    with either.stream("seq 500000; echo end >&2", stderr=execd.STDOUT) as job:
        assert b"".join(chunk.data for chunk in job).split()[-2:] == [b"500000", b"end"]
    with either.stream("yes") as job:
        next(iter(job))
    assert job.wait().outcome == "cancelled"


def test_a_stream_that_is_cut_short_raises(either):
    async def read(job):
        return [chunk async for chunk in job]

    for consume in list, lambda job: asyncio.run(read(job)):
        with pytest.raises(execd.TimeoutExpired):
            consume(either.stream("sleep 999", timeout=0.01))
        with pytest.raises(execd.CalledProcessError):
            consume(either.stream("echo a; exit 3", check=True))
        with pytest.raises(FileNotFoundError):
            consume(either.stream(":", cwd="missing"))


def test_further_descriptors(either):
    with open("file", "w") as file:
        line = f"echo a >&{file.fileno()}"
        assert either.run(line).returncode == 1
        either.run(line, pass_fds=[file.fileno()], check=True)
    assert Path("file").read_text() == "a\n"
    with pytest.raises(ValueError, match="pass_fds"):
        either.run(":", pass_fds=[0, 5])


def test_a_session_is_not_a_file_to_the_limit(either):
    with either.session() as shell:
        shell.run("x=$(seq 300000)", max_file_size_bytes=100, check=True)
        shell.run("ulimit -f 1; y=$x; /bin/true", check=True)
        assert shell.run('[[ $x = "$y" && $x = "$(seq 300000)" ]]').returncode == 0


def test_signals(either):
    with either.stream("echo ready; sleep 999") as job:
        next(iter(job))
        job.send_signal(signal.SIGUSR1)
        assert job.wait().returncode == 128 + signal.SIGUSR1
        job.send_signal(signal.SIGUSR1)


def test_no_descriptor_is_leaked(embedded):
    def count_after_jobs():
        for _ in range(50):
            embedded.run("cat", input="a", stderr=execd.DEVNULL)
            embedded.stream("echo a").wait()
        return len(os.listdir("/proc/self/fd"))

    assert count_after_jobs() + 10 > count_after_jobs()
