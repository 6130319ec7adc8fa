import pytest

import execd


def test_a_job_is_shown_undone_and_redone(work):
    (work / "a").write_text("1\n")
    history = execd.History()
    with execd.Sandbox(history=True) as sandbox:
        result = sandbox.run("echo 2 >a; echo 2 >b")
        assert result.changes == [("a", "modified"), ("b", "added")]
        with pytest.raises(ValueError):
            history.undo(sandbox.run(":").history_id)
    assert "-1\n+2\n" in history.changes(result.history_id, diff=True).changes[0].diff
    history.undo(paths=["a"])
    assert (work / "a").read_text() == "1\n" and (work / "b").exists()
    (work / "a").write_text("mine\n")
    assert [change.path for change in history.redo().changes if change.conflict] == ["a"]
    history.undo(result.history_id, since=True, force=True)
    assert [entry.kind for entry in history.entries()] == ["job", "undo", "undo"]
    with pytest.raises(FileNotFoundError, match="nothing to undo"):
        history.undo()


def test_a_preview_is_applied(either, work):
    result = either.run("echo 1 >a", preview=True)
    assert not (work / "a").exists()
    execd.History().apply(result.history_id)
    assert (work / "a").read_text() == "1\n"
