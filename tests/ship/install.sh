#!/bin/bash
# Installs this build under a scratch prefix, uses it, and uninstalls it.
set -euo pipefail
cd "${top_builddir:?}"

# A program that loads a sanitized library must itself be built for that.
if grep -q '^CFLAGS = .*-fsanitize' Makefile; then
    exit 77
fi

prefix=$(mktemp -d /var/tmp/execd-prefix.XXXXXX)
trap 'rm -rf "$prefix"' EXIT
chmod 755 "$prefix"
unset MAKEFLAGS MAKELEVEL DESTDIR
make -s install prefix="$prefix" >/dev/null
"${top_srcdir:?}/tests/ship/check-installed" "$prefix" --moved
make -s uninstall prefix="$prefix" >/dev/null
if find "$prefix" ! -type d | grep .; then
    echo "make uninstall left those files" >&2
    exit 1
fi
