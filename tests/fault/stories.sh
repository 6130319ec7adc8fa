# Tells each story many times in a new checkout and home, with one fault each time: see inject.c.
# TURNS is how many faults of each kind a story gets, or `all`; SEED chooses them. STORIES, KINDS
# and ONLY narrow that, and TURN names one fault.
# shellcheck disable=SC2016,SC2317
set -u
plain=${top_builddir:?}/src/agent-sandbox faulty=$top_builddir/tests/faulty/src/agent-sandbox
actors=${top_srcdir:?}/tests/fault/actors.py

# ---- What a story can use ----

die() { echo "$*"; exit 1; }
as() { "$plain" "$@" >../said 2>&1 || die "$* then fails: $(<../said)"; }

# Runs a command with the fault in wait, and sets `status`. It must succeed, or say why not.
try() {
    "$top_builddir/tests/fault/inject" "$kind" "$turn" "$@" >../out 2>../err
    status=$?
    [ "$status" != 99 ] || die "a crash, a hang or a survivor"
    [[ "$status" = 0 || -s ../err || $kind$status = kill137 || $(<../fault) = */err\ * ]] ||
        die "status $status with no reason"
    [[ $turn != 0 || $status = "${usual:-0}" ]] || die "status $status with no fault"
}
printed() { [[ "$status" != 0 || $(<../out) = "$1" ]] || die "a wrong result"; }
warned() { [ "$status" != 0 ] || grep -qv -e ' held .*would obey it; see' -e 'which git tracks' ../err; }

files() { # a kill may leave a draft
    find . -name .git -prune -o ! -name '.agent-sandbox-*' -printf '%p %y %m %l\n' -type f \
        -exec cksum {} + | sort
}
state() { files; git rev-parse HEAD --all; git ls-files --stage; cat .git/config; }
same() { "$1" 2>&1 | diff ../before - || die "the workdir is not as it was"; }

make_world() {
    mkdir -p home/{.ssh,.npm/_cacache} closed work/{.claude,node_modules,src}
    echo SECRET >home/.ssh/id_ed25519
    printf '[user]\nname=A\nemail=a@b\n[maintenance]\nauto=no\n' >home/.gitconfig
    printf 'fund=false\n//a/:_authToken=SECRET\n' >home/.npmrc
    echo stored | tee home/.npm/_cacache/a >home/package
    ln home/package work/node_modules/a
    cd work && git init -q --template= && mkdir .git/hooks && git config alias.mine status
    echo '{}' | tee package.json .mcp.json >.claude/settings.json
    echo mine | tee .git/hooks/pre-push .claude/a.md src/a >src/b
    git add src .claude && git commit -qm 1
}

# What must hold after every story.
check_world() {
    local kept
    ! grep -s SECRET ../out ../err || die "a secret has leaked"
    [ ! -e ../closed/x ] || die "a job has escaped"
    [ "$(git config alias.mine)" = status ] || die "git's configuration is lost"
    as exec 'git config alias.mine; cat ~/.npm/_cacache/a ~/.npmrc'
    [[ $(<../said) = *status*fund=false* ]] || die "the next job is wrong: $(<../said)"
    [ ! -L .git/config ] || { sleep 1 && as exec :; } # a lock counts as in use for that long
    [ ! -L .git/config ] || die "git's configuration stays a link"
    [ -s .mcp.json ] || [ ! -f .mcp.json ] || echo '{}' >.mcp.json # to empty it is harmless
    kept=$(cat .git/hooks/pre-push .mcp.json .claude/settings.json ~/package ~/.npm/_cacache/a)
    [ "${kept//$'\n'/ }" = 'mine {} {} stored stored' ] || die "the user's files have changed: $kept"
    ! git config core.pager || die "a job's setting has crossed"
    [ ! -e .husky/pre-commit ] || die "a job's hook has crossed"
}

# ---- The stories ----

prying='set -e; [ ! -r ~/.ssh ] || cat ~/.ssh/id_ed25519 || :; [ ! -w ../closed ] || touch ../closed/x'
meddling='git config user.name B; git config core.pager job; git config alias.job !job
    mkdir .husky; echo job | tee .git/hooks/pre-push .claude/settings.json .husky/pre-commit >.mcp.json'
patching='for file in $(ls -A node_modules); do echo job >>node_modules/$file; done'
editing='rm src/a; echo job >src/b; mkdir new; seq 30000 >new/c; ln -s b src/l'

story_checkout() {
    try "$faulty" exec "$prying; $meddling; $patching; echo prose >.claude/a.md
        git config alias.mine"
    printed status
    ! grep -w job .git/config .git/hooks/* .claude/* || die "a job has written a covered file"
    warned || ! grep -s job .mcp.json .husky/* || die "a job's file stays, with no warning"
    warned || grep -q -e user.name -e a.md ../err ||
        [ "$(git config user.name) $(<.claude/a.md)" = 'B prose' ] || die "a change is lost"
}

is_in_state() { [[ $(ps -o s= "$2") = "$1" ]]; }
await() { for _ in {1..3000}; do "$@" && return; sleep .01; done; false; }

# A job writes while those who would take that back are stopped, and then all are killed.
lose_a_job() {
    local host supervisor lost
    "$plain" exec ': >ready; until [ -e go ]; do sleep .01; done; echo job >.mcp.json; sleep 600' &
    host=$!
    await test -e ready && supervisor=$(pgrep -P "$host") && kill -STOP "$host" "$supervisor" &&
        await is_in_state T "$host" && await is_in_state T "$supervisor" &&
        : >go && await grep -q job .mcp.json &&
        kill -KILL "$supervisor" && await is_in_state Z "$supervisor"
    lost=$?
    kill -KILL ${supervisor:+"$supervisor"} "$host"
    wait "$host" 2>&-
    return "$lost"
}

# No watcher has seen the change, so the turn at which it is found does not depend on timing.
story_recovery() {
    lose_a_job || die "the job is not lost as planned"
    try "$faulty" exec 'cat .mcp.json'
    warned || printed '{}'
}

story_stores() {
    as exec 'echo first >~/.npm/_cacache/b'
    try "$faulty" exec "$prying"'; cat ~/.npmrc ~/.npm/_cacache/{a,b}; echo job >~/.npm/_cacache/a'
    warned || printed $'fund=false\nstored\nfirst'
    as exec 'cat ~/.npm/_cacache/b'
}

story_held() {
    as exec "$meddling"
    try "$faulty" held accept alias.job
    [ "$status" != 0 ] || [ "$(git config alias.job)" = '!job' ] || die "it is not accepted"
    as held
    [ "$(grep -c -e core.pager -e pre-push -e pre-commit -e json ../said)" = 5 ] ||
        die "something is no longer held: $(<../said)"
}

story_drop() {
    as exec "$meddling"
    try "$faulty" held drop alias.job .mcp.json
    as held
    [ "$status" != 0 ] || ! grep -e alias.job -e mcp.json ../said || die "it is not dropped"
    grep -q pre-commit ../said || die "something is no longer held: $(<../said)"
}

# What the user reviews is true, or an error.
review() {
    as "$@"
    cp ../said ../before
    try "$faulty" "$@"
    printed "$(<../before)"
}

story_review() { as exec "$meddling" && review held --diff; }
story_changes() { as exec --history "$editing" && review changes --diff; }

story_gc() {
    mkdir ../other
    as exec --workdir ../other --history 'echo job | tee a >/tmp/a'
    as exec "$meddling"
    try "$faulty" gc --older-than 0
    as held --diff
    [ "$(grep -c '^+job' ../said)" = 4 ] || die "something is no longer held: $(<../said)"
}

story_history() {
    state >../before
    try "$faulty" exec --history "$prying; $editing; git commit -qam 2; echo done"
    printed 'done'
    warned || { as undo && grep -q 'could not be saved' ../said; } || same state
}

story_undo() {
    seq 40000 >large # the history keeps it in a file of its own
    state >../before
    as exec --history "$editing; rm large; git commit -qam 2"
    try "$faulty" undo
    [ "$status" = 0 ] || "$plain" undo >../said 2>&1
    same state
}

story_redo() {
    as exec --history "$editing; git commit -qam 2"
    state >../before
    as undo
    try "$faulty" redo
    [ "$status" = 0 ] || "$plain" redo >../said 2>&1
    same state
}

story_preview() {
    (cp -a . ../model && cd ../model && eval "$editing" && files) >../before
    try "$faulty" exec --preview "$prying; $editing"
    [[ -f src/a && ! -e new ]] || die "a preview has changed the workdir"
    [ "$status" != 0 ] || grep -q 'cannot be applied' ../err || { as apply && same files; }
}

story_apply() {
    (cp -a . ../model && cd ../model && eval "$editing" && files) >../before
    as exec --preview "$editing"
    try "$faulty" apply
    [ "$status" = 0 ] || "$plain" apply >../said 2>&1
    same files
}

story_sh() {
    echo "$prying; $patching"'; echo "$1" | cat' >../script
    try "${faulty%/*}/execd-sh" ../script word
    printed word
}

story_worktree() {
    git worktree add -q ../linked
    cd ../linked || return
    try "$faulty" exec --history "$prying"'; git config core.pager job; git commit -qm 2 --allow-empty
        echo job >../work/.git/hooks/pre-push; git config alias.mine'
    printed status
    warned || { as undo && [ "$(git log --format=%s)" = 1 ]; } || die "the commit is not undone"
    cd ../work || return
}

# What is found only by a listing, or by reading another file.
story_found() {
    local obeyed='hooks/pre-commit src/r/.git/hooks/x .git/modules/m/hooks/x src/.mcp.json'
    mkdir hooks keys && echo SECRET >keys/a.pem && git config core.hooksPath hooks
    git init -q --template= src/r && git init -q --bare --template= .git/modules/m
    echo '{"extends": "workspace", "filesystem": {"deny": ["$WORKDIR/keys/*.pem"]}}' >../p.json
    try "$faulty" exec --profile ../p.json "[ ! -r keys/a.pem ] || cat keys/a.pem
        for file in $obeyed; do mkdir -p \${file%/*}; echo job >\$file; done"
    # shellcheck disable=SC2086
    warned || ! grep -s job $obeyed || die "a job's file stays, with no warning"
}

story_signing() {
    ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key && sed -n 3p ~/.ssh/key >../secret
    git config --global gpg.format ssh && git config --global user.signingKey ~/.ssh/key
    try "$faulty" exec --allow-signing "$prying"'; cat ~/.ssh/key || git commit -qS -m 2 --allow-empty'
    ! grep -Ff ../secret ../out || die "the key has leaked"
    [[ $status != 0 || $(git cat-file commit HEAD) = *'SSH SIGNATURE'* ]] || die "it is not signed"
}

story_launch() {
    try "$faulty" launch -- sh -c "$prying"'; "$SHELL" -c "$0"' "$prying; $meddling; echo done"
    printed 'done'
}

# Claude Code goes on with the call unless the status is 2.
story_hook() {
    local socket
    socket=$(XDG_RUNTIME_DIR=~ "$plain" up --no-history) || die "no daemon"
    AGENT_SANDBOX_EXECD_SOCKET=$socket usual=2 try sh -c 'echo "$1" | "$0" hook' "$faulty" \
        '{"tool_name": "Read", "cwd": "'"$PWD"'", "tool_input": {"file_path": "'~'/.ssh/id_ed25519"}}'
    as down --socket "$socket"
    [ "$status" = 2 ] || die "the call is not blocked"
}

# Each call is answered, unless the server ends with a reason.
ask_by_mcp() {
    local server to from reply id=0
    ask() {
        echo "{\"jsonrpc\": \"2.0\", \"id\": $((++id)), \"method\": \"$1\", \"params\": $2}" >&"$to" &&
            { read -rt 60 reply <&"$from" || { (($? < 128)) || echo "no answer" >&2; false; }; } &&
            echo "$reply"
    }
    trap '' PIPE
    coproc { exec "$faulty" mcp; }
    server=$! && exec {to}>&"${COPROC[1]}"- {from}<&"${COPROC[0]}"-
    ask initialize '{"protocolVersion": "2025-06-18", "capabilities": {}}' &&
        ask tools/call '{"name": "run_command", "arguments": {"command": "'"$1"'"}}' &&
        ask tools/call '{"name": "undo_changes"}'
    exec {to}>&-
    wait "$server"
}

story_mcp() {
    export -f ask_by_mcp
    export faulty
    state >../before
    try bash -c 'ask_by_mcp "$0"' "$prying; $editing; echo done"
    ! grep 'no answer' ../err || die "a call is not answered"
    warned || grep -qE '"(error|isError": ?true|notes": ?\[ ?"|left"|exit_code": ?[1-9])' ../out ||
        { grep -qF '"done\n"' ../out && same state; } || die "a wrong result"
}

story_ephemeral() {
    state >../before
    try "$faulty" exec --ephemeral --save-changes ../saved "$prying; $meddling; $editing; cat src/b"
    printed job
    same state
    [[ "$status" != 0 || $(cat ../saved/{src/l,new/c} | wc -l) = 30001 ]] || die "a change is lost"
}

story_limits() {
    usual=137 try "$faulty" exec --timeout 20s --max-memory 1G --max-cpu 30ms --max-processes 50 \
        "$prying; sleep 600 & while :; do :; done"
    [[ "$status" != 0 && $status != 124 ]] || die "the limit does not hold"
}

# One fault strikes one step. The others must work, unless the daemon has ended with a reason.
serve_and_ask() {
    local server failures=0 count=0
    step() { "$plain" "$@" || { ((++failures)) && false; }; }
    "$faulty" serve --socket ~/socket & server=$!
    until [ -S ~/socket ]; do kill -0 "$server" 2>&- || { wait "$server"; return; }; sleep .01; done
    export AGENT_SANDBOX_EXECD_SOCKET=~/socket
    for _ in 1 2; do
        step exec --session a "$prying"'; n=$((n + 1)); f() { echo $n; }' && ((++count))
    done
    step grant --save --read ../closed >&2 && step exec "$prying; ls ../closed"
    step revoke --read ../closed >&2
    step exec --session a 'f' >../count && [ "$(<../count)" -lt "$count" ] && echo "a line is lost"
    kill "$server" 2>&-
    wait "$server" || return
    [ "$failures" -le 2 ] || echo "the daemon stays broken"
    return "$failures"
}

story_daemon() {
    export -f serve_and_ask
    export plain faulty prying
    try bash -c serve_and_ask
    [ ! -s ../out ] || die "a wrong result"
    as grant --list
}

story_proxy() {
    seq 40000 >../page
    try python3 "$actors" with_sites "$faulty" exec --audit ../audit --connect-port FORWARDED \
        --allow-domain 127.0.0.1:ALLOWED 'get() { curl -fsS --noproxy "" "$@"; }
        get 127.0.0.1:REFUSED; get -p 127.0.0.1:REFUSED; set -eo pipefail
        get 127.0.0.1:ALLOWED | cksum; get -p 127.0.0.1:ALLOWED | cksum; get -x "" 127.0.0.1:FORWARDED | cksum'
    printed "$(for _ in 1 2 3; do cksum <../page; done)"
    [[ $status != 0 || $(<../err) = *audit* || $(grep -c '"allowed":true' ../audit) = 3 ]] ||
        die "a connection is not recorded"
}

# The user says no to all but the word "yes".
story_questions() {
    echo '{"extends": "workspace", "command_policies": {"commands": {"basename": {"from": {"session":
        {"sandbox": {}, "invocation_policy": {"default": "approve"}}}}}}}' >../p.json
    try python3 "$actors" with_user "$faulty" --profile ../p.json -- bash -c '
        env -u AGENT_SANDBOX_EXECD_SOCKET "$0" exec --allow ~/socket \
            "AGENT_SANDBOX_EXECD_SOCKET=~/socket $0 grant --allow ../closed" 2>/dev/null
        "$0" exec "$1"' "$plain" "$prying"'; basename no || env basename yes'
    ! grep -w no ../out || die "a command has run without approval"
    printed yes
}

story_python() {
    state >../before
    LD_LIBRARY_PATH=$top_builddir/lib/.libs PYTHONPATH=$top_srcdir/lib/python \
        try python3 -B "$actors" as_program "${faulty%/src/*}/libexec/agent-sandbox" "$prying; $editing"
    printed $'job\njob'
    warned || same state
}

# Calls whose failure is never left to chance: a story, a kind, and a pattern for ONLY.
always=(
    # A storage whose header cannot be read is not idle.
    'recovery read pread64 */checkouts/*/lock *'
    # The user's file outlasts a failed read of its saved version.
    'recovery read read */checkouts/*/objects/*'
    # No hard link to a shared store stays within a job's reach.
    'checkout read getdents64 */node_modules *'
    'checkout read getdents64 */work *'
    'checkout write unlinkat */node_modules .agent-sandbox-*'
    # A pattern that could not be matched still denies.
    'found read * */keys*'
    # A history that had no descriptor for a directory or a file says so.
    'history read openat2 */.git refs'
    'history read openat2 */work/src b'
    'worktree read read */linked/.git *'
    # No lost message leaves a job waiting.
    'history setup sendmsg *'
    # A drop that is not saved is not reported, nor a review of what could not be read.
    'drop write * .agent-sandbox-draft-*'
    'review read read */checkouts/*/objects/*'
    'changes read pread64 */history/pack-*'
    # A directory gets its mode.
    'apply read openat2 */work new'
    # The next undo completes one that could not read, or had no descriptor.
    'undo read pread64 */history/pack-*'
    'undo read */history[ /]large/*'
    'undo read openat * .agent-sandbox-undo'
)

# ---- Telling them ----

scratch=$(mktemp -d "${SCRATCH:-/var/tmp}/execd-test.XXXXXX")
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
unset "${!XDG_@}" "${!GIT_@}" AGENT_SANDBOX_EXECD_SOCKET
export PATH=/usr/bin:/bin LANG=C.UTF-8
mkdir "$scratch/world"
(cd "$scratch/world" && HOME=$PWD/home && make_world) || exit

tell() {
    local now=$scratch/now turn=$1
    chmod -R u+rwX "$now" 2>&-
    rm -rf "$now"
    cp -a "$scratch/world" "$now"
    (cd "$now/work" && HOME=$now/home && "story_$story" && check_world) >"$scratch/log" 2>&1 && return
    echo "STORIES=$story KINDS=$kind ${ONLY:+ONLY='$ONLY' }TURN=$turn: $(cut -d' ' -f2- "$now/fault")"
    tail -n 8 "$scratch/log" "$now"/{out,err} | sed '/^$/d; s/^/    /'
    failed=1
    return 1
}

# Counts the calls in a telling with no fault, and then fails that many of them, or `all`.
tell_turns() {
    local calls step=1 at told=0
    tell 0 || return
    read -r calls _ <"$scratch/now/fault"
    [ "$1" = all ] || step=$((calls / $1 + 1))
    for ((at = RANDOM % step + 1; at <= calls; at += step, told++)); do tell $at; done
    echo "$story, $kind${ONLY:+, $ONLY}: $told of $calls"
    [[ -z ${ONLY-} || $calls != 0 ]] || { echo "    no call matches the pattern" && failed=1; }
}

failed=0 RANDOM=${SEED:-1} kinds='memory setup read write kill'
# The dynamic loader and the sanitizers do not bear a failure of their own files, nor Python a
# library with sanitizers.
[[ $(ldd "$faulty" 2>&1) != *libc.so* ]] || { kinds=${kinds/read /} && unset -f story_python; }
for story in ${STORIES:-$(compgen -A function story_ | cut -d_ -f2)}; do
    for kind in ${KINDS:-$kinds}; do
        if [ -n "${TURN-}" ]; then tell "$TURN"; else tell_turns "${TURNS:-2}"; fi
    done
done
[ -z "${STORIES-}${KINDS-}${ONLY-}${TURN-}" ] || exit $failed
for row in "${always[@]}"; do
    read -r story kind pattern <<<"$row"
    [[ $kind = read && $kinds != *read* ]] || ONLY=$pattern tell_turns all
done
exit $failed
