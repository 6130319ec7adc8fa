#!/bin/bash
# Installs the module from a git URL with no index, uses it, and uninstalls it.
set -eu
# shellcheck source=prefix.sh
source "${top_srcdir:?}/tests/python/prefix.sh"
mkdir home work
alone() { env -i HOME="$scratch/home" PATH=/usr/bin:/bin "$@"; }
python=$scratch/venv/bin/python
use='import execd; assert execd.Sandbox().run("echo a", text=True).stdout == "a\n"'

alone git init -q -b main src
alone git -C src add lib/python
alone git -C src -c user.name=test -c user.email=test@localhost commit -qm module
alone python3 -m venv --system-site-packages --without-pip venv
cd work
alone "$python" -m pip install -q --no-index --ignore-installed \
    "git+file://$scratch/src#subdirectory=lib/python"

alone LD_LIBRARY_PATH="$scratch/lib" "$python" -c "$use"
ls ../venv/lib/*/site-packages/execd/py.typed
test -d "$(echo ../venv/lib/*/site-packages)/execd-$(head -n 1 ../src/NEWS).dist-info"

# Without the library, pytest still runs, and the import names the cause.
alone "$python" -B -m pytest --fixtures | grep '^execd_sandbox '
mkdir ../broken
: >../broken/libexecd.so.0
alone LD_LIBRARY_PATH="$scratch/broken" "$python" -c "$use" 2>&1 | grep 'ImportError: execd needs libexecd'

alone "$python" -m pip uninstall -q -y execd
test -z "$(find ../venv/lib -type f -path '*execd*')"
