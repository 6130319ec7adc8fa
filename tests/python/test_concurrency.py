"""Threads, asyncio, forks and Ctrl-C."""

import asyncio
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import execd

# It has the FIFO open for as long as it lives.
STUBBORN = "trap '' TERM; exec 3>alive; echo >&3; "


@pytest.fixture
def alive(work):
    os.mkfifo("alive")
    fd = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    yield fd
    os.close(fd)


def await_start(fd):
    assert select.select([fd], [], [], 60)[0] and os.read(fd, 1) == b"\n"


def test_threads_share_a_sandbox(either):
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda n: int(either.run(f"echo {n} | cat").stdout), range(200))
        assert list(outputs) == list(range(200))


def test_closing_cancels_the_jobs_of_other_threads(either, alive):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(either.run, STUBBORN + "sleep 999")
        await_start(alive)
        either.close()
        assert os.read(alive, 1) == b"" and future.result().outcome == "cancelled"


def test_closing_races_with_starting(work):
    def run_until_closed(sandbox):
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert sandbox.run("true").outcome in ("exited", "cancelled")

    for turn in range(10):
        with ThreadPoolExecutor(4) as pool, execd.Sandbox() as sandbox:
            futures = [pool.submit(run_until_closed, sandbox) for _ in range(4)]
            time.sleep(turn / 500)
        for future in futures:
            future.result()


def test_asyncio(either):
    os.mkfifo("meet")

    async def main():
        for status in range(10):
            lines = "exit $(cat meet)", f"echo {status} >meet; exit 99"
            results = await asyncio.gather(*map(either.run_async, lines))
            assert [result.returncode for result in results] == [status, 99]
        async with either.stream("seq 99999") as job:
            assert len(b"".join([chunk.data async for chunk in job]).split()) == 99999
            assert (await job.wait_async()).returncode == 0
        job = either.start("sleep 999")
        waiter = asyncio.create_task(job.wait_async())
        await asyncio.sleep(0)
        job.close()
        assert (await waiter).outcome == "cancelled"

    asyncio.run(main())


def test_a_cancelled_task_ends_its_job_and_the_loop_runs_on(either, alive):
    os.mkfifo("go")

    async def main():
        task = asyncio.create_task(either.run_async(STUBBORN + "read <go", terminate_grace=999))
        await asyncio.to_thread(await_start, alive)
        task.cancel()
        await either.run_async("sleep 0.05")
        assert not task.done()
        await either.run_async("echo >go")
        with pytest.raises(asyncio.CancelledError):
            await task
        assert os.read(alive, 1) == b""

    asyncio.run(main())


@pytest.mark.parametrize("call, tail", [
    ("sandbox.run(line)", "sleep 999"),
    ("asyncio.run(sandbox.run_async(line))", "sleep 999"),
    ("collections.deque(sandbox.stream(line), 0)", "sleep 999"),
    ("sandbox.stream(line).wait()", "yes")])
def test_ctrl_c(alive, call, tail):
    program = f"""
import asyncio, collections, execd, sys
sandbox, line = execd.Sandbox(), sys.argv[1]
try:
    {call}
except KeyboardInterrupt:
    print(sandbox.run("echo interrupted", text=True).stdout, end="", flush=True)
    sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-Bc", program, STUBBORN + tail], process_group=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        await_start(alive)
        os.killpg(python.pid, signal.SIGINT)
        assert python.stdout.readline() == b"interrupted\n"
        assert os.read(alive, 1) == b""


def test_an_exception_from_a_handler_is_never_dropped(embedded):
    """ctypes drops one that is raised within a callback."""
    class Alarm(Exception):
        pass

    def ring(*_):
        raise Alarm

    before = signal.signal(signal.SIGALRM, ring)
    try:
        for turn in range(40):
            with embedded.stream("yes", timeout=20) as job, pytest.raises(Alarm):
                next(iter(job))
                signal.setitimer(signal.ITIMER_REAL, 0.001 + turn / 10000)
                job.wait()
    finally:
        signal.signal(signal.SIGALRM, before)


def test_a_forked_child_leaves_the_jobs_alone(embedded):
    os.mkfifo("go")
    job = embedded.start("cat go")
    if (pid := os.fork()) == 0:
        status = 1
        try:
            with pytest.raises(PermissionError):
                embedded.run(":")
            embedded.close()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(pid, 0)[1] == 0
    embedded.run("echo a >go", timeout=60)
    assert job.wait().stdout == b"a\n"
