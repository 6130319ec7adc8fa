"""Keyword arguments, and the structs that they become. The library judges what they mean; the
checks here are for what ctypes would silently cut or wrap."""

import math
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import Structure, c_char_p, c_int, c_uint16, sizeof
from typing import IO, Any, Literal, TypedDict

from . import _native

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Command = Path | Sequence[Path]
File = int | IO[Any]


class GrantOptions(TypedDict, total=False):
    """What an open sandbox can be granted."""

    allow: Iterable[Path] | None
    read: Iterable[Path] | None
    env: Iterable[str] | Mapping[str, str] | None
    allow_domains: Iterable[str] | None
    open_ports: Iterable[int] | None
    connect_ports: Iterable[int] | None


class SandboxOptions(GrantOptions, total=False):
    """The members of execd_sandbox_options. None is the default of each."""

    profile: Path | None
    workdir: Path | None
    closed: Iterable[Path] | None
    deny: Iterable[Path] | None
    read_only: Iterable[Path] | None
    allow_signing: bool
    allow_ssh: Iterable[str] | None
    audit: Path | None
    helper_dir: Path | None
    isolation: Literal["namespaces", "landlock"] | None
    unconfined: bool
    history: bool


class Options(TypedDict, total=False):
    """The options of a job. None is the default of each, and times are in seconds."""

    input: str | bytes | None
    stdin: File | None
    stdout: File | None
    stderr: File | None
    pass_fds: Iterable[int] | None
    capture_output: bool
    shell: bool
    check: bool
    cwd: Path | None
    env: Mapping[str, str] | None
    umask: int | None
    timeout: float | None
    drain_grace: float | None
    terminate_grace: float | None
    max_cpu: float | None
    max_memory_bytes: int | None
    max_processes: int | None
    max_file_size_bytes: int | None
    max_output_bytes: int | None
    on_max_output: Literal["truncate", "end"] | None
    ephemeral: bool
    preview: bool
    save_changes: Path | None
    session: str | None
    notes: Literal["stderr", "report"] | None
    wiring: Literal["pass", "interpose"] | None
    leftovers: Literal["stop", "keep"] | None
    name: str | None
    tty: bool
    rows: int | None
    columns: int | None


class TextOptions(Options, total=False):
    """Any of these makes input and output text."""

    text: Literal[True]
    encoding: str
    errors: str


def string(name: str, value: Path) -> bytes:
    data = os.fsencode(value)
    if b"\0" in data:
        raise ValueError(f"{name} cannot hold a NUL")
    return data


def strings(name: str, values: Iterable[Path]) -> Any:
    if isinstance(values, (str, bytes, os.PathLike)):
        raise TypeError(f"{name} takes a list")
    items = [string(name, value) for value in values]
    return (c_char_p * (len(items) + 1))(*items)


def _environment(name: str, values: Iterable[str] | Mapping[str, str]) -> object:
    if isinstance(values, Mapping):
        if any("=" in key for key in values):
            raise ValueError(f"a name in {name} cannot hold '='")
        values = [key + "=" + os.fspath(value) for key, value in values.items()]
    return strings(name, values)


def _within(least: int, most: int) -> Callable[[str, int], int]:
    def convert(name: str, value: int) -> int:
        if not isinstance(value, int):
            raise TypeError(f"{name} takes an integer, not {value!r}")
        if not least <= value <= most:
            raise ValueError(f"{name} must be from {least} to {most}, not {value}")
        return value
    return convert


def _list_of(kind: Any, convert: Callable[[str, int], int]) -> Callable[[str, Any], object]:
    def convert_all(name: str, values: Iterable[int]) -> object:
        items = [convert(name, value) for value in values]
        return (kind * (len(items) + 1))(*items)
    return convert_all


def _milliseconds(name: str, seconds: float) -> int:
    """To the library 0 is no limit, so a time that has run out is the shortest there is."""
    if not isinstance(seconds, (int, float)) or math.isnan(seconds):
        raise TypeError(f"{name} takes a number of seconds, not {seconds!r}")
    return math.ceil(min(max(seconds * 1000, 1), 2**48))


def _grace(name: str, seconds: float) -> int:
    return _milliseconds(name, seconds) if seconds else _native.NO_GRACE


def _choice(name: str, value: str) -> int:
    choices = _native.CHOICES[name]
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def _flag(name: str, value: object) -> bool:
    return bool(value)


def _umask(name: str, mask: int) -> int:
    return _native.UMASK_GIVEN | _within(0, 0o777)(name, mask)


_size, _short, _count = _within(1, _native.UNLIMITED), _within(1, 65535), _within(1, 2**31 - 1)

_Converters = Mapping[str, Callable[[str, Any], object]]

SANDBOX: _Converters = {
    "profile": string, "workdir": string, "allow": strings, "read": strings, "closed": strings,
    "env": _environment, "allow_domains": strings, "open_ports": _list_of(c_uint16, _short),
    "connect_ports": _list_of(c_uint16, _short), "audit": string, "helper_dir": string,
    "isolation": _choice, "unconfined": _flag, "history": _flag, "allow_signing": _flag,
    "allow_ssh": strings, "deny": strings, "read_only": strings,
}
JOB: _Converters = {
    "cwd": string, "env": _environment, "umask": _umask, "timeout": _milliseconds,
    "drain_grace": _grace, "terminate_grace": _grace, "max_cpu": _milliseconds,
    "max_memory_bytes": _size, "max_processes": _count, "max_file_size_bytes": _size,
    "max_output_bytes": _size, "on_max_output": _choice, "ephemeral": _flag, "preview": _flag,
    "save_changes": string, "session": string, "notes": _choice, "wiring": _choice,
    "leftovers": _choice, "name": string, "tty": _flag, "rows": _short, "columns": _short,
    "pass_fds": _list_of(c_int, _within(3, 2**31 - 1)),
}


def member(name: str, convert: object) -> str:
    return name + "_ms" if convert in (_milliseconds, _grace) else name


def fill(struct: Structure, converters: _Converters, options: Mapping[str, object]) -> None:
    struct.size = sizeof(struct)
    for name, value in options.items():
        convert = converters.get(name)
        if not convert:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None:
            setattr(struct, member(name, convert), convert(name, value))


def stream(name: str, file: File, opened: list[int]) -> _native.Stream:
    """What it adds to `opened` is the caller's to close."""
    if file == subprocess.PIPE and name != "stdin":
        return _native.Stream()
    if file == subprocess.STDOUT and name == "stderr":
        return _native.Stream(_native.STREAM_STDOUT)
    if file == subprocess.DEVNULL:
        file = os.open(os.devnull, os.O_RDWR)
        opened.append(file)
    elif not isinstance(file, int):
        file.flush()
        file = file.fileno()
    if file < 0 or c_int(file).value != file:
        raise ValueError(f"{name} takes a file, a descriptor or DEVNULL here, not {file}")
    return _native.Stream(_native.STREAM_FD, file)
