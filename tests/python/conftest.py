import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import execd


@pytest.fixture
def work(monkeypatch):
    """An empty workdir, which is the current directory, and a home beside it."""
    with tempfile.TemporaryDirectory(prefix="execd-test.", dir="/var/tmp") as top:
        for name in "home", "work":
            Path(top, name).mkdir()
        monkeypatch.setenv("HOME", f"{top}/home")
        monkeypatch.chdir(f"{top}/work")
        yield Path(top, "work")


@pytest.fixture
def embedded(work):
    with execd.Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def served(work):
    socket = work.parent / "socket"
    with subprocess.Popen(["agent-sandbox", "serve", "--socket", socket]) as daemon:
        try:
            deadline = time.monotonic() + 60
            while True:
                try:
                    sandbox = execd.Sandbox.connect(socket)
                    break
                except OSError:
                    assert daemon.poll() is None and time.monotonic() < deadline
                    time.sleep(0.005)
            with sandbox:
                yield sandbox
        finally:
            daemon.terminate()


@pytest.fixture(params=["embedded", "served"])
def either(request):
    return request.getfixturevalue(request.param)
