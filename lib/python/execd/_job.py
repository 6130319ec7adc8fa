"""A running job, and the waits for it."""

import codecs
import errno
import os
import select
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from ctypes import c_void_p
from typing import Any, AnyStr, Generic, NamedTuple, Self

from . import _native, _options, _result
from ._native import lib
from ._options import Command
from ._result import Result, TimeoutExpired

# A signal that comes just before a wait, or to another thread, does not end that wait. Nor does
# the closing of a job wake an event loop. So no wait is longer than this.
TURN_MS = 100


class Handle:
    """An execd_sandbox, which must outlast its jobs."""

    def __init__(self) -> None:
        self.pointer = c_void_p()
        self.lock = threading.RLock()
        self.jobs: dict[Job[Any], tuple[object, ...]] = {}  # each with the scopes that it is in
        self.closed = False

    def check_open(self) -> None:
        if self.closed:
            raise ValueError("the sandbox is closed")

    def close_jobs(self, scope: object) -> None:
        with self.lock:
            jobs = [job for job, scopes in self.jobs.copy().items() if scope in (None, *scopes)]
        for job in jobs:
            job.cancel()
        for job in jobs:
            job.close()

    def close(self) -> None:
        with self.lock:
            self.closed = True
        self.close_jobs(None)
        with self.lock:
            pointer, self.pointer = self.pointer, c_void_p()
            lib.execd_sandbox_close(pointer)

    __del__ = close


class Job(Generic[AnyStr]):
    """A job that has been started. Leaving its `with` block cancels it if it still runs."""

    def __init__(self, handle: Handle, command: Command, options: dict[str, Any]) -> None:
        self._handle, self._command = handle, command
        self._pointer = c_void_p()
        self._waiting = threading.RLock()  # the library lets one thread wait,
        self._alive = threading.RLock()  # and any thread signal, until the job is freed
        self._end: Result[AnyStr] | Exception | None = None
        self._chunks: deque[tuple[int, int, bytes]] = deque()
        self._check, self._timeout = options.pop("check", False), options.get("timeout") or 0
        self._codec: tuple[str, str] | None = None
        text = options.pop("text", False)
        encoding, errors = options.pop("encoding", None), options.pop("errors", None)
        if text or encoding or errors:
            self._codec = codecs.lookup(encoding or "utf-8").name, errors or "replace"
            codecs.lookup_error(self._codec[1])

    def _describe(self, options: dict[str, Any], opened: list[int]) -> _native.JobOptions:
        struct = _native.JobOptions()
        data, captures = options.pop("input", None), options.pop("capture_output", True)
        if data is not None:
            if isinstance(data, str):
                data = data.encode(self._codec[0] if self._codec else "utf-8", "surrogateescape")
            struct.input = data = data if isinstance(data, bytes) else memoryview(data).tobytes()
            struct.input_length = len(data)
        for name, member, own in ("stdin", "in", None), ("stdout", "out", 1), ("stderr", "err", 2):
            file = options.pop(name, None)
            if file is None and not captures:
                file = own
            if file is not None:
                setattr(struct, member, _options.stream(name, file, opened))
        _options.fill(struct, _options.JOB, options)
        return struct

    def _start(self, scopes: tuple[object, ...], options: dict[str, Any]) -> Self:
        command, error = self._command, _native.Error()
        shell = options.pop("shell", None)
        what: object
        if isinstance(command, (str, bytes)) and shell is not False:
            start, what = lib.execd_job_start, _options.string("a line", command)
        elif shell:
            raise ValueError("shell=True takes a line, as a string")
        else:
            words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
            start, what = lib.execd_job_start_argv, _options.strings("an argument", words)
        opened: list[int] = []
        try:
            struct = self._describe(options, opened)
            with self._alive:
                with self._handle.lock:
                    self._handle.check_open()
                    self._handle.jobs[self] = scopes
                if start(self._handle.pointer, what, struct, self._pointer, error) < 0:
                    raise error.exception()
        except BaseException:
            self._free()
            raise
        finally:
            for fd in opened:
                os.close(fd)
        return self

    def _free(self) -> None:
        with self._waiting, self._alive:
            pointer, self._pointer = self._pointer, c_void_p()
            lib.execd_job_free(pointer)
            self._handle.jobs.pop(self, None)

    def _step(self, wait_ms: int) -> bool:
        """Lets the library work for up to that long, and says whether the job is over."""
        with self._waiting:
            if not self._pointer:
                return True
            result, error = c_void_p(), _native.Error()
            try:
                code = lib.execd_job_pwait(self._pointer, wait_ms, None, result, error)
                if code in (-errno.EAGAIN, -errno.EINTR):
                    return False
                self._end = (_result.copy(self._command, result.value, self._codec)
                             if result.value else error.exception())
            except UnicodeError as failure:
                self._end = failure
            finally:
                if result or self._end:
                    lib.execd_result_free(result)
                    self._free()
            return True

    def _turn(self) -> bool:
        return self._step(TURN_MS)

    def _fd(self) -> int:
        fd: int = lib.execd_job_fd(self._pointer)
        if fd < 0:
            raise OSError(-fd, os.strerror(-fd))
        return fd

    async def _turn_async(self) -> bool:
        import asyncio  # It takes longer to import than a hundred jobs take to run.

        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        with self._waiting:
            if not self._pointer:
                return True
            fd = os.dup(self._fd())  # Another task may close the job while the loop has this.
        timer = loop.call_later(TURN_MS / 1000, ready.set)
        try:
            loop.add_reader(fd, ready.set)
            await ready.wait()
        finally:
            timer.cancel()
            loop.remove_reader(fd)
            os.close(fd)
        return self._step(0)

    def _drain(self) -> None:
        while not self._turn():
            self._chunks.clear()

    async def _drain_async(self) -> None:
        while not await self._turn_async():
            self._chunks.clear()

    def _verdict(self) -> Result[AnyStr]:
        end = self._end or OSError(errno.ECANCELED, "the job was closed before its result came")
        if isinstance(end, Exception):
            raise end
        if end.outcome == "timed_out":
            raise TimeoutExpired(end, self._timeout)
        if self._check:
            end.check_returncode()
        return end

    def wait(self) -> Result[AnyStr]:
        """Waits for the end, and returns or raises as `run` does."""
        try:
            self._drain()
        except BaseException:
            self.close()
            raise
        return self._verdict()

    async def wait_async(self) -> Result[AnyStr]:
        await self._drain_async()
        return self._verdict()

    def poll(self) -> Result[AnyStr] | None:
        """As `wait`, but gives None at once while the job runs."""
        return self._verdict() if self._step(0) else None

    def send_signal(self, signal: int) -> None:
        """Signals every process of the job, unless it is over."""
        with self._alive:
            code = lib.execd_job_signal(self._pointer, signal) if self._pointer else 0
        if code not in (0, -errno.ESRCH):
            raise OSError(-code, os.strerror(-code))

    def cancel(self) -> None:
        """Sends SIGTERM, and SIGKILL after the grace. Returns at once; any thread may call it."""
        with self._alive:
            if self._pointer:
                lib.execd_job_cancel(self._pointer)

    def close(self) -> None:
        """Cancels the job if it runs, and returns when none of it is left."""
        try:
            self.cancel()
            self._drain()
        finally:
            self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        try:
            self.cancel()
            await self._drain_async()
        finally:
            self._free()


class Chunk(NamedTuple, Generic[AnyStr]):
    stream: str  # "stdout" or "stderr"
    data: AnyStr


class Stream(Job[AnyStr]):
    """A job whose output is read as it comes, by `for` or `async for`, and is not in its result.

    The job waits while nobody reads. `wait` drops what has not been read. After the last chunk, the
    loop raises what `wait` would.
    """

    def _describe(self, options: dict[str, Any], opened: list[int]) -> _native.JobOptions:
        struct = super()._describe(options, opened)
        for stream in struct.out, struct.err:
            if not stream.kind:
                stream.kind = _native.STREAM_CALLBACK
                struct.on_output = self._callback = _native.on_output(self._chunks.append)
        codec = self._codec
        self._decoders = {number: codecs.getincrementaldecoder(codec[0])(codec[1])
                          for number in (1, 2)} if codec else {}
        return struct

    def _turn(self) -> bool:
        """A wait in the library would go on after output has come."""
        with self._waiting:
            if self._pointer:
                poller = select.poll()
                poller.register(self._fd(), select.POLLIN)
                poller.poll(TURN_MS)
            return self._step(0)

    def _take(self, over: bool) -> Iterator[Chunk[AnyStr]]:
        if over:
            self._chunks.extend((0, number, b"") for number in self._decoders)
        while self._chunks:
            _, number, raw = self._chunks.popleft()
            data: Any = self._decoders[number].decode(raw, not raw) if self._codec else raw
            if data:
                yield Chunk("stdout" if number == 1 else "stderr", data)

    def __iter__(self) -> Iterator[Chunk[AnyStr]]:
        over = False
        while not over:
            try:
                over = not self._chunks and self._turn()
            except BaseException:
                self.close()
                raise
            yield from self._take(over)
        self._verdict()

    async def __aiter__(self) -> AsyncIterator[Chunk[AnyStr]]:
        over = False
        while not over:
            over = not self._chunks and await self._turn_async()
            for chunk in self._take(over):
                yield chunk
        self._verdict()
