"""execd.h, in ctypes. tests/python/test_header.py checks each declaration against the header.

An options struct starts with its own size, and a result grows only at its end, so these hold for
every later library.
"""

import functools
import os
from collections.abc import Callable
from ctypes import (CDLL, CFUNCTYPE, POINTER, PYFUNCTYPE, Structure, c_bool, c_char, c_char_p,
                    c_int, c_int64, c_size_t, c_uint16, c_uint32, c_uint64, c_void_p, py_object,
                    pythonapi)
from pathlib import Path
from typing import Any

STREAM_FD, STREAM_CALLBACK, STREAM_STDOUT = 1, 2, 4
NO_GRACE = -1
UNLIMITED = 2**64 - 1
UMASK_GIVEN = 0o1000
GRANT_SAVE = 1
HISTORY_FORCE = 1

# The members of each enum, in order.
OUTCOMES = ("exited", "signaled", "timed_out", "syntax_error", "cancelled", "limit")
CHANGES = ("added", "modified", "deleted")
HISTORY_ACTIONS = ("undo", "undo_since", "redo", "apply")
CHOICES = {
    "isolation": ("default", "namespaces", "landlock"),
    "notes": ("stderr", "report"),
    "wiring": ("pass", "interpose"),
    "leftovers": ("stop", "keep"),
    "on_max_output": ("truncate", "end"),
}

Strings = POINTER(c_char_p)
OnOutput = CFUNCTYPE(None, c_void_p, c_int, c_void_p, c_size_t)


class Error(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 1020)]

    def exception(self) -> OSError:
        return OSError(self.code, os.fsdecode(self.message))


class SandboxOptions(Structure):
    _fields_ = [
        ("size", c_size_t), ("profile", c_char_p), ("workdir", c_char_p), ("allow", Strings),
        ("read", Strings), ("env", Strings), ("allow_domains", Strings),
        ("open_ports", POINTER(c_uint16)), ("connect_ports", POINTER(c_uint16)),
        ("closed", Strings), ("audit", c_char_p), ("helper_dir", c_char_p), ("isolation", c_int),
        ("unconfined", c_bool), ("single_job", c_bool), ("allow_ssh", Strings),
        ("allow_signing", c_bool), ("history", c_bool), ("deny", Strings), ("read_only", Strings)]


class Stream(Structure):
    _fields_ = [("kind", c_int), ("fd", c_int)]


class JobOptions(Structure):
    _fields_ = [
        ("size", c_size_t), ("cwd", c_char_p), ("env", Strings), ("timeout_ms", c_uint64),
        ("drain_grace_ms", c_int64), ("terminate_grace_ms", c_int64),
        ("max_output_bytes", c_uint64), ("in", Stream), ("out", Stream), ("err", Stream),
        ("input", c_char_p), ("input_length", c_size_t), ("on_output", OnOutput),
        ("context", c_void_p), ("notes", c_int), ("wiring", c_int), ("leftovers", c_int),
        ("on_disconnect", c_int), ("name", c_char_p), ("kept_hint", c_char_p),
        ("cgroup", c_char_p), ("mount_namespace", c_void_p), ("rows", c_uint16),
        ("columns", c_uint16), ("tty", c_bool), ("background", c_bool), ("announce", c_bool),
        ("umask", c_uint32), ("ephemeral", c_bool), ("preview", c_bool), ("reserved", c_uint16),
        ("note", c_char_p), ("max_memory_bytes", c_uint64), ("max_cpu_ms", c_uint64),
        ("max_file_size_bytes", c_uint64), ("max_processes", c_int), ("on_max_output", c_int),
        ("session", c_char_p), ("save_changes", c_char_p), ("pass_fds", POINTER(c_int))]


class Output(Structure):
    _fields_ = [("data", POINTER(c_char)), ("length", c_size_t), ("head_length", c_size_t),
                ("dropped", c_uint64)]


class Stage(Structure):
    _fields_ = [("argv", Strings), ("policy", c_char_p), ("status", c_int), ("interposed", c_bool),
                ("duration_us", c_uint64), ("signal", c_int)]


class Denial(Structure):
    _fields_ = [("kind", c_char_p), ("subject", c_char_p), ("reason", c_char_p)]


class Leftover(Structure):
    _fields_ = [("command", c_char_p), ("pid", c_int)]


class Change(Structure):
    _fields_ = [("path", c_char_p), ("change", c_int), ("left_out", c_bool)]


class Result(Structure):
    _fields_ = [
        ("status", c_int), ("signal", c_int), ("outcome", c_int), ("truncated", c_bool),
        ("out", Output), ("err", Output), ("notes", Strings),
        ("denials", POINTER(POINTER(Denial))), ("leftovers", POINTER(POINTER(Leftover))),
        ("kept_job", c_char_p), ("cwd", c_char_p), ("started_us", c_uint64),
        ("duration_us", c_uint64), ("user_us", c_uint64), ("system_us", c_uint64),
        ("peak_memory_bytes", c_uint64), ("stages", POINTER(POINTER(Stage))),
        ("stage_count", c_uint64), ("held", Strings), ("limit", c_char_p),
        ("changes", POINTER(POINTER(Change))), ("change_count", c_uint64),
        ("history_id", c_uint64), ("changes_unsure", c_char_p)]


class Session(Structure):
    _fields_ = [("next", c_void_p), ("name", c_char_p)]


class HistoryChange(Structure):
    _fields_ = [("next", c_void_p), ("path", c_char_p), ("change", c_char_p), ("diff", c_char_p),
                ("left", c_char_p), ("conflict", c_bool)]


class HistoryEntry(Structure):
    _fields_ = [("next", c_void_p), ("id", c_uint64), ("kind", c_char_p), ("command", c_char_p),
                ("unsure", c_char_p), ("started_us", c_uint64), ("undone", c_bool),
                ("change_count", c_uint64), ("changes", c_void_p)]


class HistoryRequest(Structure):
    _fields_ = [("size", c_size_t), ("id", c_uint64), ("paths", Strings), ("action", c_int),
                ("flags", c_uint32)]


class Grant(Structure):
    _fields_ = [("kind", c_int), ("value", c_char_p), ("target", c_char_p), ("problem", c_char_p),
                ("saved", c_bool)]


class Grants(Structure):
    _fields_ = [("items", POINTER(POINTER(Grant)))]


_handle, _error = POINTER(c_void_p), POINTER(Error)

# Each function's result, and then its parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "execd_sandbox_open": (c_int, POINTER(SandboxOptions), _handle, _error),
    "execd_sandbox_connect": (c_int, c_char_p, _handle, _error),
    "execd_sandbox_close": (None, c_void_p),
    "execd_job_start": (c_int, c_void_p, c_char_p, POINTER(JobOptions), _handle, _error),
    "execd_job_start_argv": (c_int, c_void_p, Strings, POINTER(JobOptions), _handle, _error),
    "execd_job_fd": (c_int, c_void_p),
    "execd_job_pwait": (c_int, c_void_p, c_int, c_void_p, _handle, _error),
    "execd_job_signal": (c_int, c_void_p, c_int),
    "execd_job_cancel": (c_int, c_void_p),
    "execd_job_free": (None, c_void_p),
    "execd_result_free": (None, c_void_p),
    "execd_policy_load": (c_int, POINTER(SandboxOptions), _handle, _error),
    "execd_policy_free": (None, c_void_p),
    "execd_history_list": (c_int, c_void_p, _handle, _error),
    "execd_history_show": (c_int, c_void_p, c_uint64, c_bool, _handle, _error),
    "execd_history_restore": (c_int, c_void_p, POINTER(HistoryRequest), _handle, _error),
    "execd_history_free": (None, c_void_p),
    "execd_sandbox_grant": (c_int, c_void_p, POINTER(SandboxOptions), c_uint32, _error),
    "execd_sandbox_revoke": (c_int, c_void_p, POINTER(SandboxOptions), _error),
    "execd_sandbox_list_grants": (c_int, c_void_p, _handle, _error),
    "execd_grants_free": (None, c_void_p),
    "execd_grant_kind_name": (c_char_p, c_int),
    "execd_session_list": (c_int, c_void_p, _handle, _error),
    "execd_session_list_free": (None, c_void_p),
    "execd_session_end": (c_int, c_void_p, c_char_p, _error),
}


def _load() -> CDLL:
    """Prefers the library of the same prefix: this is PREFIX/lib/PYTHON/PACKAGES/execd."""
    beside = Path(__file__).parent / "../../../libexecd.so.0"
    try:
        library = CDLL(str(beside) if beside.exists() else beside.name)
        for name, (result, *parameters) in FUNCTIONS.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise ImportError(f"execd needs libexecd 0.2 or later: {error}. Install agent-sandbox; "
                          "then run ldconfig, or set LD_LIBRARY_PATH") from None
    return library


lib = _load()

_call = PYFUNCTYPE(py_object, py_object, c_char_p, c_void_p, c_int, c_void_p, c_size_t)(
    ("_PyObject_CallFunction_SizeT", pythonapi))


def on_output(append: Callable[[tuple[int, int, bytes]], None]) -> object:
    """Makes a callback that gives (context, stream, data) to `append`, which must be built in.

    It runs no bytecode. A signal's handler would run in any that it had, and ctypes would drop the
    KeyboardInterrupt, and the output with it.
    """
    return OnOutput(functools.partial(_call, append, b"((niy#))"))
