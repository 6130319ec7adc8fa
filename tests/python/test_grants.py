"""Grants to an embedded sandbox."""

import os
import threading

import pytest


def test_a_grant_is_listed_and_revoked(either, work):
    data = work.parent / "data"
    data.write_text("kept")
    os.chdir(work.parent)
    either.grant(read=["data"], env={"A": "1"})
    assert either.run(f"cat {data}; echo $A; touch x", cwd=work, check=True).stdout == b"kept1\n"
    assert either.grants() == [("read", str(data), False, None), ("env", "A=...", False, None)]
    either.revoke(read=[data])
    assert either.run(["cat", data], cwd=work).returncode == 1
    with pytest.raises(PermissionError, match="is protected"):
        either.grant(read=["~/.ssh"])
    with pytest.raises(OSError, match="unconfined is fixed"):
        either.grant(unconfined=True)


def test_no_job_that_starts_later_misses_a_change(embedded):
    """The other threads keep handing back keepers from before it."""
    done = threading.Event()

    def churn():
        while not done.is_set():
            embedded.run(":")

    threads = [threading.Thread(target=churn) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for number in range(10):
            embedded.grant(env={"N": str(number)})
            assert {int(embedded.run("echo $N").stdout) for _ in range(4)} == {number}
    finally:
        done.set()
        for thread in threads:
            thread.join()
