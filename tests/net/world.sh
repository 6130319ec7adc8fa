# shellcheck shell=bash
# Sourced first by a script that needs servers. Runs that script again in a private network that has
# only a loopback, with a scratch home and an empty environment: as the caller and, under root, as
# an ordinary user too. There $AS is the program, $WORLD the scratch directory, and the names below
# resolve to addresses of the loopback device. If SHARE names a directory, it is at $WORLD/share.
set -euo pipefail

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# expect STATUS TEXT COMMAND...: TEXT must be among what the command prints on either stream.
expect() {
    local wanted=$1 text=$2 status=0 output
    shift 2
    output=$("$@" 2>&1) || status=$?
    [[ $status == "$wanted" && $output == *"$text"* ]] ||
        fail "$* gave $status, not $wanted with '$text':"$'\n'"$output"
}

await_port() {
    for _ in {1..2400}; do
        [[ $(ss -Htln "sport = $1") ]] && return
        sleep 0.05
    done
    fail "nothing listens on port $1"
}

# Serves $WORLD/served on port 8080, and with TLS on 8443: the git repository project.git and the
# npm package `greet`. $WORLD/served/cert.pem is the authority to trust.
start_site() {
    local served=$WORLD/served
    mkdir -p "$served/package"
    git init -q --bare -b main "$served/project.git"
    git -C "$served/project.git" config http.receivepack true
    echo '{"name": "greet", "version": "1.0.0"}' >"$served/package/package.json"
    echo 'module.exports = "greetings"' >"$served/package/index.js"
    tar -C "$served" -czf "$served/greet.tgz" package
    cat >"$served/greet" <<EOF
{"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greet",
 "version": "1.0.0", "dist": {"tarball": "http://packages.example.com:8080/greet.tgz"}}}}
EOF
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example.com \
        -addext 'subjectAltName=DNS:*.example.com' -keyout "$WORLD/key.pem" \
        -out "$served/cert.pem" 2>/dev/null
    python3 "$WORLD/tests/net/web.py" "$served" "$WORLD/key.pem" &
    await_port 8443
}

prepare_system() {
    local file
    ip link set lo up
    ip address add 203.0.113.7/32 dev lo
    ip address add 10.1.2.3/32 dev lo
    printf '%s\n' '127.0.0.1 localhost' '10.1.2.3 intranet.example.com' \
        '203.0.113.7 packages.example.com git.example.com other.example.com' >"$WORLD/hosts"
    echo 'nameserver 127.0.0.1' >"$WORLD/resolv.conf"
    { echo "tester:*:$1:$2::$WORLD/home:/bin/sh" && awk -F: -v uid="$1" '$3 != uid' /etc/passwd; } \
        >"$WORLD/passwd"
    for file in hosts resolv.conf passwd; do
        chmod a+r "$WORLD/$file"
        mount --bind "$WORLD/$file" "/etc/$file"
    done
    [[ ! $SHARE ]] || mount --bind "$SHARE" "$WORLD/share"
    mount -t tmpfs -o mode=755 none /run
    mkdir -m 755 /run/sshd
}

# The PID namespace ends every server with the script.
enter_world() {
    local uid=$1 gid=$2 status=0 world outer=() inner=()
    shift 2
    world=$(mktemp -d /var/tmp/execd-world.XXXXXX)
    (cd "${top_builddir:?}" &&
        cp --parents src/{agent-sandbox,execd-sh} libexec/agent-sandbox/execd-* "$world")
    ln -s execd-sh "$world/src/execd-bash"
    (cd "${top_srcdir:?}" && cp --parents tests/net/world.sh tests/net/*.py "$world")
    cp "$0" "$world/script"
    mkdir "$world/home" "$world/work" "$world/share"
    if ((EUID == 0)); then
        chown -R "$uid:$gid" "$world"
        inner=(setpriv --reuid="$uid" --regid="$gid" --clear-groups)
    else
        outer=(--user --map-root-user)
        inner=(unshare --map-user="$uid" --map-group="$gid")
    fi
    echo "As uid $uid:"
    env -i -C "$world/work" WORLD="$world" AS="$world/src/agent-sandbox" HOME="$world/home" \
        USER=tester LANG=C.UTF-8 top_srcdir="$world" SHARE="${SHARE-}" \
        PATH="$(dirname "$(command -v npm)"):/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin" \
        unshare "${outer[@]}" --mount --net --pid --kill-child --mount-proc \
        bash -ec "$(declare -f prepare_system); prepare_system $uid $gid; \"\$@\"; exit" world \
        "${inner[@]}" bash "$world/script" "$@" || status=$?
    chmod -R u+rwX "$world"
    rm -rf "$world"
    return "$status"
}

if [[ ! ${WORLD-} ]]; then
    enter_world "$(id -u)" "$(id -g)" "$@"
    ((EUID != 0)) || [[ ${ONE_USER-} ]] || enter_world 65534 65534 "$@"
    exit
fi

git config --global user.name Tester
git config --global user.email tester@example.com
git config --global init.defaultBranch main
