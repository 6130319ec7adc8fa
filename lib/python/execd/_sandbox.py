"""Sandboxes and sessions: what starts jobs."""

import errno
import os
from collections.abc import Mapping
from ctypes import c_void_p
from typing import Any, NamedTuple, Self, Unpack, overload

from . import _native, _options
from ._job import Handle, Job, Stream
from ._native import lib
from ._options import Command, GrantOptions, Options, Path, SandboxOptions, TextOptions
from ._result import Result


class Runner:
    """Starts jobs in a sandbox, with defaults for their options. Threads may share it.

    A command is a shell line, or a list of a program and its arguments.
    """

    # To mypy, the Options of each first overload might hold the keys of TextOptions too.

    def __init__(self, handle: Handle, defaults: Mapping[str, object],
                 scopes: tuple[object, ...]) -> None:
        self._handle, self._defaults, self._scopes = handle, defaults, (*scopes, object())

    def _start(self, kind: Any, command: Command, given: Mapping[str, object]) -> Any:
        options = {**self._defaults, **given}
        return kind(self._handle, command, options)._start(self._scopes, options)

    @overload
    def run(  # type: ignore[misc]
        self, command: Command, **options: Unpack[Options]) -> Result[bytes]: ...

    @overload
    def run(self, command: Command, **options: Unpack[TextOptions]) -> Result[str]: ...

    def run(self, command: Command, **options: Any) -> Any:
        """Runs a job to its end. Any exception, such as KeyboardInterrupt, first ends the job.

        Raises TimeoutExpired, with `check` CalledProcessError, and OSError if the executor fails.
        """
        return self._start(Job, command, options).wait()

    @overload
    async def run_async(  # type: ignore[misc]
        self, command: Command, **options: Unpack[Options]) -> Result[bytes]: ...

    @overload
    async def run_async(self, command: Command, **options: Unpack[TextOptions]) -> Result[str]: ...

    async def run_async(self, command: Command, **options: Any) -> Any:
        """The same under asyncio, with no thread. Cancelling the task ends the job."""
        async with self._start(Job, command, options) as job:
            return await job.wait_async()

    @overload
    def start(  # type: ignore[misc]
        self, command: Command, **options: Unpack[Options]) -> Job[bytes]: ...

    @overload
    def start(self, command: Command, **options: Unpack[TextOptions]) -> Job[str]: ...

    def start(self, command: Command, **options: Any) -> Any:
        """Starts a job, which runs to its end whether or not anybody waits."""
        return self._start(Job, command, options)

    @overload
    def stream(  # type: ignore[misc]
        self, command: Command, **options: Unpack[Options]) -> Stream[bytes]: ...

    @overload
    def stream(self, command: Command, **options: Unpack[TextOptions]) -> Stream[str]: ...

    def stream(self, command: Command, **options: Any) -> Any:
        """Starts a job whose output is read as it comes."""
        return self._start(Stream, command, options)

    def with_options(self, **defaults: Unpack[Options]) -> "Runner":
        """Gives a runner in the same sandbox whose jobs have these defaults too."""
        return Runner(self._handle, {**self._defaults, **defaults}, self._scopes)

    def session(self, name: str | None = None) -> "Session":
        """Gives a runner whose lines go on from the directory and variables of the last."""
        name = os.urandom(8).hex() if name is None else name
        return Session(self._handle, {**self._defaults, "session": name}, self._scopes)

    def sessions(self) -> list[str]:
        """Names the sandbox's sessions."""
        first, names = c_void_p(), []
        self._call(lib.execd_session_list, first)
        address = first.value
        while address:
            session = _native.Session.from_address(address)
            names.append(os.fsdecode(session.name))
            address = session.next
        lib.execd_session_list_free(first)
        return names

    def _call(self, function: Any, *arguments: object) -> None:
        error = _native.Error()
        with self._handle.lock:
            self._handle.check_open()
            if function(self._handle.pointer, *arguments, error) < 0:
                raise error.exception()

    def close(self) -> None:
        """Ends the jobs that were started through this, or through a runner made from it."""
        self._handle.close_jobs(self._scopes[-1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Session(Runner):
    @property
    def name(self) -> str:
        return str(self._defaults["session"])

    def close(self) -> None:
        """Ends the jobs, and forgets the session's state."""
        super().close()
        try:
            if not self._handle.closed:
                self._call(lib.execd_session_end, _options.string("session", self.name))
        except OSError as error:
            if error.errno != errno.ENOENT:
                raise


class Grant(NamedTuple):
    kind: str  # the flag, such as "allow-domain"
    value: str
    saved: bool
    problem: str | None  # why it is not in force


def _struct_of(options: Mapping[str, object]) -> _native.SandboxOptions:
    struct = _native.SandboxOptions()
    _options.fill(struct, _options.SANDBOX, options)
    return struct


class Sandbox(Runner):
    """Open one, and run many jobs in it. What cannot be enforced raises OSError."""

    def __init__(self, **options: Unpack[SandboxOptions]) -> None:
        self._open(lib.execd_sandbox_open, _struct_of(options))

    @classmethod
    def connect(cls, socket: Path) -> Self:
        """Gives the sandbox of the daemon that listens there."""
        sandbox = cls.__new__(cls)
        sandbox._open(lib.execd_sandbox_connect, _options.string("socket", socket))
        return sandbox

    def _open(self, function: Any, argument: object) -> None:
        super().__init__(Handle(), {}, ())
        error = _native.Error()
        if function(argument, self._handle.pointer, error) < 0:
            raise error.exception()

    def grant(self, *, save: bool = False, **more: Unpack[GrantOptions]) -> None:
        """Widens the sandbox for later jobs, and its network for running ones too.

        `save` remembers that for the workdir. A protected path raises PermissionError.
        """
        self._call(lib.execd_sandbox_grant, _struct_of(more), _native.GRANT_SAVE if save else 0)

    def revoke(self, **less: Unpack[GrantOptions]) -> None:
        """Takes back what `grant` gave, saved or not."""
        self._call(lib.execd_sandbox_revoke, _struct_of(less))

    def grants(self) -> list[Grant]:
        """Lists what `grant` gave."""
        address = c_void_p()
        found: list[Grant] = []
        self._call(lib.execd_sandbox_list_grants, address)
        items = _native.Grants.from_address(address.value or 0).items
        while items[len(found)]:
            item = items[len(found)].contents
            found.append(Grant(lib.execd_grant_kind_name(item.kind).decode(),
                               os.fsdecode(item.value), item.saved,
                               item.problem and os.fsdecode(item.problem)))
        lib.execd_grants_free(address)
        return found

    def close(self) -> None:
        """Cancels every job, of any thread, and returns when no process is left."""
        self._handle.close()
