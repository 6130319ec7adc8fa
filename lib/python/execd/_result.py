"""A job's result, copied out of the library's."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, AnyStr, Generic, NamedTuple, TypeVar

from . import _native
from ._options import Command

T = TypeVar("T")


class Change(NamedTuple):
    path: str
    change: str  # "added", "modified" or "deleted"


class Denial(NamedTuple):
    kind: str
    subject: str
    reason: str


class Leftover(NamedTuple):
    command: str
    pid: int


class Stage(NamedTuple):
    argv: list[str]
    status: int
    signal: int
    policy: str
    duration: float


@dataclass
class Result(subprocess.CompletedProcess[AnyStr], Generic[AnyStr]):
    """The members of execd_result, with times in seconds. A stream not captured is empty."""

    args: Command
    returncode: int
    stdout: AnyStr
    stderr: AnyStr
    outcome: str
    limit: str | None
    signal: int
    truncated: bool
    stdout_dropped: int
    stderr_dropped: int
    notes: list[str]
    denials: list[Denial]
    leftovers: list[Leftover]
    held: list[str]
    changes: list[Change]
    change_count: int
    history_id: int
    changes_unsure: str | None
    stages: list[Stage]
    stage_count: int
    cwd: str
    duration: float
    cpu_time: float
    peak_memory_bytes: int

    def check_returncode(self) -> None:
        if self.returncode:
            raise CalledProcessError(self)


class CalledProcessError(subprocess.CalledProcessError):
    def __init__(self, result: Result[Any]) -> None:
        super().__init__(result.returncode, result.args, result.stdout, result.stderr)
        self.result, self.args = result, (result,)  # pickle makes it again from `args`

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.result.notes])


class TimeoutExpired(subprocess.TimeoutExpired):
    def __init__(self, result: Result[Any], timeout: float) -> None:
        super().__init__(result.args, timeout, result.stdout, result.stderr)
        self.result, self.args = result, (result, timeout)


def _list(items: Any, convert: Callable[[Any], T]) -> list[T]:
    found: list[T] = []
    while (item := items[len(found)]) or item == b"":
        found.append(convert(item))
    return found


_text = os.fsdecode


def _change(item: Any) -> Change:
    return Change(_text(item[0].path), _native.CHANGES[item[0].change])


def _denial(item: Any) -> Denial:
    return Denial(_text(item[0].kind), _text(item[0].subject), _text(item[0].reason))


def _leftover(item: Any) -> Leftover:
    return Leftover(_text(item[0].command), item[0].pid)


def _stage(item: Any) -> Stage:
    stage = item[0]
    return Stage(_list(stage.argv, _text), stage.status, stage.signal, _text(stage.policy),
                 stage.duration_us / 1e6)


def copy(command: Command, address: int, codec: tuple[str, str] | None) -> Result[Any]:
    ours = _native.Result.from_address(address)
    out, err = ours.out, ours.err
    stdout, stderr = out.data[:out.length], err.data[:err.length]
    if codec:
        stdout, stderr = stdout.decode(*codec), stderr.decode(*codec)
    return Result(
        args=command, returncode=ours.status, stdout=stdout, stderr=stderr,
        outcome=_native.OUTCOMES[ours.outcome], limit=ours.limit and _text(ours.limit),
        signal=ours.signal, truncated=ours.truncated, stdout_dropped=out.dropped,
        stderr_dropped=err.dropped, notes=_list(ours.notes, _text),
        denials=_list(ours.denials, _denial), leftovers=_list(ours.leftovers, _leftover),
        held=_list(ours.held, _text), changes=_list(ours.changes, _change),
        history_id=ours.history_id,
        changes_unsure=ours.changes_unsure and _text(ours.changes_unsure),
        change_count=ours.change_count, stages=_list(ours.stages, _stage),
        stage_count=ours.stage_count, cwd=_text(ours.cwd), duration=ours.duration_us / 1e6,
        cpu_time=(ours.user_us + ours.system_us) / 1e6, peak_memory_bytes=ours.peak_memory_bytes)
