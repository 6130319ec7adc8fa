"""Runs shell lines and programs confined, through libexecd. See doc/python.md.

    with execd.Sandbox() as sandbox:
        print(sandbox.run("ls | wc -l", timeout=5, text=True).stdout)
"""

from subprocess import DEVNULL, PIPE, STDOUT

from ._history import History, HistoryChange, HistoryEntry
from ._job import Chunk, Job, Stream
from ._native import UNLIMITED
from ._options import GrantOptions, Options, SandboxOptions, TextOptions
from ._result import CalledProcessError, Change, Denial, Leftover, Result, Stage, TimeoutExpired
from ._sandbox import Grant, Runner, Sandbox, Session

__all__ = [
    "DEVNULL", "PIPE", "STDOUT", "UNLIMITED", "CalledProcessError", "Change", "Chunk", "Denial",
    "Grant", "GrantOptions",
    "History", "HistoryChange", "HistoryEntry", "Job", "Leftover", "Options", "Result", "Runner",
    "Sandbox", "SandboxOptions", "Session", "Stage", "Stream", "TextOptions", "TimeoutExpired",
]
