#!/bin/bash
# Runs the module's tests, and under root runs them again as nobody. Arguments go to pytest.
set -eu
# shellcheck source=prefix.sh
source "${top_srcdir:?}/tests/python/prefix.sh"

tests=(env -i PATH="$scratch/bin:/usr/bin:/bin" LANG=C.UTF-8 LD_LIBRARY_PATH="$scratch/lib"
    PYTHONPATH="$scratch/src/lib/python" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    timeout 600 python3 -B -m pytest -q -W error -p no:cacheprovider src/tests/python "$@")
"${tests[@]}"
[ "$(id -u)" != 0 ] || setpriv --reuid=65534 --regid=65534 --clear-groups "${tests[@]}"
