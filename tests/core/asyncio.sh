#!/bin/bash
# execd_job_fd under asyncio, with the shared library: each of two jobs needs the other to run.
set -eu
library=${top_builddir:?}/lib/.libs/libexecd.so
# A sanitizer's runtime cannot be loaded into a running Python.
if [ ! -e "$library" ] || grep -q __asan_init "$library"; then exit 77; fi
scratch=$(mktemp -d /var/tmp/execd-test.XXXXXX)
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/work"
cd "$scratch/work"
mkfifo meet

env -i HOME="$scratch/home" PATH=/usr/bin:/bin timeout 120 python3 - "$library" <<'END'
import asyncio, errno, sys
from ctypes import CDLL, POINTER, byref, c_int, c_void_p

execd, sandbox = CDLL(sys.argv[1]), c_void_p()

async def run(line):
    job, result, ready = c_void_p(), POINTER(c_int)(), asyncio.Event()
    assert execd.execd_job_start(sandbox, line, None, byref(job), None) == 0
    loop, fd = asyncio.get_running_loop(), execd.execd_job_fd(job)
    loop.add_reader(fd, ready.set)
    while execd.execd_job_wait(job, 0, byref(result), None) == -errno.EAGAIN:
        await ready.wait()
        ready.clear()
    loop.remove_reader(fd)
    execd.execd_job_free(job)
    return result[0]

async def main():
    for status in range(20):
        lines = b"exit $(cat meet)", b"echo %d >meet; exit 99" % status
        assert await asyncio.gather(*map(run, lines)) == [status, 99]

assert execd.execd_sandbox_open(None, byref(sandbox), None) == 0
asyncio.run(main())
execd.execd_sandbox_close(sandbox)
END
