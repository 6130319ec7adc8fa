#!/bin/bash
# The Python client in doc/protocol.md runs a pipeline.
set -eu
program=${top_builddir:?}/src/agent-sandbox
scratch=$(mktemp -d /var/tmp/execd-test.XXXXXX)
trap '"$program" down --force; rm -rf "$scratch"' EXIT
mkdir -m 700 "$scratch"/{home,run,work}
cd "$scratch/work"
unset AGENT_SANDBOX_EXECD_SOCKET XDG_CACHE_HOME XDG_STATE_HOME
export HOME=$scratch/home XDG_RUNTIME_DIR=$scratch/run PATH=/usr/local/bin:/usr/bin:/bin

# shellcheck disable=SC2016
sed -n '/^```python$/,/^```$/{//!p}' "${top_srcdir:?}/doc/protocol.md" >client.py
AGENT_SANDBOX_EXECD_SOCKET=$("$program" up)
export AGENT_SANDBOX_EXECD_SOCKET

status=0
out=$(printf 'b\na\n' | python3 client.py 'sort | tr -d "\n"; exit 3') || status=$?
[ "$out $status" = "ab 3" ]
python3 client.py ' ' 2>&1 | grep -q blank
