#!/usr/bin/env python3
"""Runs one line in the built-in sandbox, calling libexecd through ctypes.

    python3 run.py 'ls | wc -l'

An options struct starts with its own size, and a result grows only at its
end, so a binding declares the fields up to the last one that it uses.
"""

import ctypes
import os
import sys
from ctypes import (POINTER, byref, c_bool, c_char, c_char_p, c_int, c_size_t,
                    c_uint64, c_void_p)
from typing import NamedTuple


class Error(ctypes.Structure):
    _fields_ = [("code", c_int), ("message", c_char * 1020)]


class JobOptions(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("cwd", c_char_p), ("env", c_void_p),
                ("timeout_ms", c_uint64)]


class Output(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("length", c_size_t),
                ("head_length", c_size_t), ("dropped", c_uint64)]


class Result(ctypes.Structure):
    _fields_ = [("status", c_int), ("signal", c_int), ("outcome", c_int),
                ("truncated", c_bool), ("out", Output), ("err", Output)]


class Finished(NamedTuple):
    status: int
    out: bytes
    err: bytes


execd = ctypes.CDLL("libexecd.so.0")
execd.execd_sandbox_open.argtypes = [
    c_void_p, POINTER(c_void_p), POINTER(Error)]
execd.execd_sandbox_close.argtypes = [c_void_p]
execd.execd_sandbox_close.restype = None
execd.execd_run.argtypes = [
    c_void_p, c_char_p, POINTER(JobOptions), POINTER(POINTER(Result)),
    POINTER(Error)]
execd.execd_result_free.argtypes = [POINTER(Result)]
execd.execd_result_free.restype = None


def check(code: int, error: Error) -> None:
    if code < 0:
        raise OSError(error.code, os.fsdecode(error.message))


class Sandbox:
    """Open once, and run many lines. Threads may share it."""

    def __init__(self) -> None:
        self._handle = c_void_p()
        error = Error()
        check(execd.execd_sandbox_open(None, byref(self._handle),
                                       byref(error)), error)

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *exception: object) -> None:
        execd.execd_sandbox_close(self._handle)
        self._handle = c_void_p()

    def run(self, line: str, timeout_ms: int = 0) -> Finished:
        if "\0" in line:
            raise ValueError("a line cannot hold a NUL")
        options = JobOptions(size=ctypes.sizeof(JobOptions),
                             timeout_ms=timeout_ms)
        result = POINTER(Result)()
        error = Error()
        check(execd.execd_run(self._handle, os.fsencode(line), byref(options),
                              byref(result), byref(error)), error)
        try:
            out, err = result.contents.out, result.contents.err
            return Finished(result.contents.status,
                            ctypes.string_at(out.data, out.length),
                            ctypes.string_at(err.data, err.length))
        finally:
            execd.execd_result_free(result)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit("usage: run.py LINE")
    with Sandbox() as sandbox:
        finished = sandbox.run(sys.argv[1], timeout_ms=60_000)
    sys.stdout.buffer.write(finished.out)
    sys.stderr.buffer.write(finished.err)
    return finished.status


if __name__ == "__main__":
    sys.exit(main())
