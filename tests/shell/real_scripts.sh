# Scripts that others wrote give, confined, what they give under bash: the same output, status and
# files.
set -eu
: "${top_srcdir:?}" "${top_builddir:?}"
scratch=$(mktemp -d /var/tmp/execd-scripts.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/source"

# configure refuses a source tree that has been configured in place.
ln -s "$top_srcdir"/* "$top_srcdir/.aux" "$scratch/source"
rm -f "$scratch/source/config.status"

under_bash() { bash "$@"; }
under_ours() {
    "$top_builddir/src/agent-sandbox" exec --read "$top_srcdir" --read "$scratch/source" -f "$@"
}

run() {
    local status=0
    "under_$shell" "$@" 2>&1 || status=$?
    echo "$1: status $status"
}

use_scripts() {
    run "$scratch/source/configure" --disable-dependency-tracking
    run ./config.status --config
    echo 'int answer(void) { return 42; }' >answer.c
    run ./libtool --tag=CC --mode=compile gcc -c answer.c
    run ./libtool --tag=CC --mode=link gcc -o libanswer.la answer.lo -rpath /usr/lib -version-info 3:1:2
    run ./libtool --mode=install install libanswer.la "$PWD/installed/"
    run ./libtool --mode=link --no-such-option
    run /usr/share/misc/config.guess
    run /usr/share/misc/config.sub amd64-linux
    seq 100 | gzip -n >"it's a file.gz"
    run "$(command -v zgrep)" -n -e '^7' -e "'" "it's a file.gz" answer.c
    run "$(command -v zgrep)" -c absent "it's a file.gz"
    run "$(command -v ldd)" /bin/ls answer.c | sed 's/(0x[0-9a-f]*)//'
}

for shell in bash ours; do
    mkdir -p "$scratch/work/installed"
    (
        cd "$scratch/work"
        mapfile -t inherited < <(compgen -e)
        export -n "${inherited[@]}"
        export PATH=/usr/bin:/bin HOME=$scratch/home
        use_scripts >"$scratch/transcript"
        mv "$scratch/transcript" .
        rm config.log
    )
    mv "$scratch/work" "$scratch/$shell"
done
diff -r "$scratch/bash" "$scratch/ours"
[ "$(grep -c ': status 0$' "$scratch/ours/transcript")" -eq 8 ]
