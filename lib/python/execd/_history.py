"""What jobs have changed in a workdir, and the undoing of it."""

import os
import weakref
from collections.abc import Iterable
from ctypes import c_void_p, sizeof
from typing import Any, NamedTuple, Unpack

from . import _native, _options
from ._native import lib
from ._options import Path, SandboxOptions


class HistoryChange(NamedTuple):
    path: str
    change: str
    diff: str | None
    left: str | None  # why it is left out of the history, or was left alone
    conflict: bool


class HistoryEntry(NamedTuple):
    id: int
    kind: str  # "job", "undo", "redo", "preview" or "apply"
    command: str
    unsure: str | None
    started: float
    undone: bool
    change_count: int
    changes: list[HistoryChange]


def _chain(kind: Any, address: int | None) -> Iterable[Any]:
    while address:
        yield (item := kind.from_address(address))
        address = item.next


def _optional(text: bytes | None) -> str | None:
    return None if text is None else os.fsdecode(text)


def _entry(ours: Any) -> HistoryEntry:
    changes = [HistoryChange(os.fsdecode(each.path), each.change.decode(), _optional(each.diff),
                             _optional(each.left), each.conflict)
               for each in _chain(_native.HistoryChange, ours.changes)]
    return HistoryEntry(ours.id, ours.kind.decode(), os.fsdecode(ours.command),
                        _optional(ours.unsure), ours.started_us / 1e6, ours.undone,
                        ours.change_count, changes)


def _id(given: int | None) -> int:
    """To the library 0 is the last, but in a result it says that the job changed nothing."""
    if given is not None and not 0 < given < 2**63:
        raise ValueError(f"{given} is not the id of a job that changed anything")
    return given or 0


class History:
    """The history of the workdir that a Sandbox with these options has. It needs no open one.

    An id is a result's `history_id`, or None for the last.
    """

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        struct, error = _native.SandboxOptions(), _native.Error()
        self._policy = c_void_p()
        _options.fill(struct, _options.SANDBOX, options)
        if lib.execd_policy_load(struct, self._policy, error) < 0:
            raise error.exception()
        weakref.finalize(self, lib.execd_policy_free, self._policy)

    def _call(self, function: Any, *arguments: object) -> list[HistoryEntry]:
        first, error = c_void_p(), _native.Error()
        try:
            if function(self._policy, *arguments, first, error) < 0:
                raise error.exception()
            return [_entry(each) for each in _chain(_native.HistoryEntry, first.value)]
        finally:
            lib.execd_history_free(first)

    def _restore(self, action: str, id: int | None, paths: Iterable[Path] | None,
                 force: bool) -> HistoryEntry:
        request = _native.HistoryRequest(id=_id(id), action=_native.HISTORY_ACTIONS.index(action),
                                         flags=_native.HISTORY_FORCE if force else 0)
        request.size = sizeof(request)
        if paths is not None:
            request.paths = _options.strings("paths", paths)
            if not request.paths[0]:
                raise ValueError("paths is empty; None stands for all")
        return self._call(lib.execd_history_restore, request)[0]

    def entries(self) -> list[HistoryEntry]:
        """Oldest first, and without their changes."""
        return self._call(lib.execd_history_list)

    def changes(self, id: int | None = None, *, diff: bool = False) -> HistoryEntry:
        return self._call(lib.execd_history_show, _id(id), diff)[0]

    def undo(self, id: int | None = None, *, paths: Iterable[Path] | None = None,
             since: bool = False, force: bool = False) -> HistoryEntry:
        """A file that has changed since is left alone, and has `conflict` in the answer."""
        return self._restore("undo_since" if since else "undo", id, paths, force)

    def redo(self, id: int | None = None, *, paths: Iterable[Path] | None = None,
             force: bool = False) -> HistoryEntry:
        return self._restore("redo", id, paths, force)

    def apply(self, id: int | None = None, *, paths: Iterable[Path] | None = None,
              force: bool = False) -> HistoryEntry:
        return self._restore("apply", id, paths, force)
