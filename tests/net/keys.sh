#!/bin/bash
# --allow-signing and --allow-ssh, with real git, ssh-keygen, ssh-agent, gpg and sshd.
# shellcheck source=tests/net/world.sh disable=SC2016,SC2088
. "${top_srcdir:?}/tests/net/world.sh"

run() { "$AS" exec "$@" </dev/null; }
sign() { run --allow-signing "$@"; }
# What a job can send in place of git's own request.
request() { printf 'exec -a %s /dev/.agent-sandbox/bin/execd-key %s' "$1" "$2"; }

mkdir -m 700 ~/.ssh ~/.gnupg ~/dotfiles
for key in ~/.ssh/id_ed25519 ~/.ssh/other ~/dotfiles/work "$WORLD/host_key"; do
    ssh-keygen -q -t ed25519 -N '' -f "$key"
done
echo "tester@example.com $(cut -d' ' -f1,2 ~/.ssh/id_ed25519.pub)" >~/.ssh/allowed_signers
git config --global gpg.format ssh
git config --global gpg.ssh.allowedSignersFile '~/.ssh/allowed_signers'
git config --global user.signingKey '~/.ssh/id_ed25519.pub'
git config --global commit.gpgSign true
git config --global 'includeIf.gitdir:~/elsewhere/.path' elsewhere.inc
git config --file ~/elsewhere.inc user.signingKey '~/.ssh/other'
git init -q .
commit='git commit -q --allow-empty -m signed'
both="$commit && git tag -fs -m tag v1 && git verify-commit HEAD && git verify-tag v1"

echo "a key in a file signs, and stays out of reach"
expect 128 'allow it with --allow-signing' run "$commit"
expect 0 'Good "git" signature for tester@example.com' sign "$both"
expect 0 Good git verify-commit HEAD
expect 0 Good git verify-tag v1
expect 0 '' sign '! cat ~/.ssh/id_ed25519 && ! ssh-keygen -Y sign -n git -f ~/.ssh/id_ed25519'
expect 128 'only with the user.signingKey' sign "git -c user.signingKey=~/.ssh/other ${commit#git}"
expect 0 '' sign '! ls /tmp/.git_signing*'
expect 126 'only commits and tags' sign "echo text | $(request git-sign '--sign-ssh ~/.ssh/id_ed25519.pub')"
expect 126 denied sign "$(request git-sign '--sign-ssh ~/.ssh/id_ed25519.pub -n file')"
expect 126 denied sign "$(request git-sign---verify-gpg '--sign-ssh ~/.ssh/other')"

echo "a job's own key needs no grant, and the user's is closed inside a wider one"
expect 0 '' sign "ssh-keygen -q -t ed25519 -N '' -f /tmp/own && git -c user.signingKey=/tmp/own ${commit#git}"
git config user.signingKey ~/dotfiles/work
expect 0 '' sign --read ~/dotfiles "$commit && cat ~/dotfiles/work.pub && ! cat ~/dotfiles/work"
expect 0 '' sign --allow ~/dotfiles '! echo >~/dotfiles/work.pub'
expect 0 "$(ssh-keygen -lf ~/dotfiles/work | cut -d' ' -f2)" git log -1 --format=%GK
git config --unset user.signingKey

echo "a key in an agent signs, by its file or as it is written"
export SSH_AUTH_SOCK=$WORLD/agent.socket
ssh-agent -a "$SSH_AUTH_SOCK" >/dev/null
ssh-add -q ~/.ssh/id_ed25519
rm ~/.ssh/id_ed25519
expect 0 Good sign "$both"
expect 128 'unlock it in their agent' env -u SSH_AUTH_SOCK "$AS" exec --allow-signing "$commit"
git config --global user.signingKey "key::$(cat ~/.ssh/id_ed25519.pub)"
expect 0 Good sign --ephemeral "$both"
expect 2 '' sign --read "$WORLD" "SSH_AUTH_SOCK=$SSH_AUTH_SOCK ssh-add -l"

echo "a GPG key signs, by the committer's address or by its name, with no agent running yet"
gpg -q --batch --passphrase '' --quick-generate-key 'Tester <tester@example.com>' ed25519 2>/dev/null
gpgconf --kill gpg-agent
git config --global gpg.format openpgp
git config --global --unset user.signingKey
expect 0 'Good signature from "Tester <tester@example.com>" [ultimate]' sign "$both"
gpg -q --batch --passphrase '' --quick-generate-key release@example.com ed25519 2>/dev/null
expect 0 '' sign 'git config user.email release@example.com'
expect 128 'only with the user.signingKey' sign "$commit"
git config --unset user.email
git config --global user.signingKey "$(git log -1 --format=%GF)"
expect 0 Good sign "$both && ! ls ~/.gnupg"
expect 0 Good git verify-tag v1
expect 1 'BAD signature' sign 'git verify-commit $(git cat-file commit HEAD | sed "s/^signed/forged/" |
    git hash-object -wt commit --stdin)'
expect 128 'only with the user.signingKey' sign "$commit -Sother@example.com"

echo "git reaches the allowed host, by the user's configuration"
"$(command -v sshd)" -D -f /dev/null -E "$WORLD/sshd.log" -h "$WORLD/host_key" -o PidFile=none \
    -o ListenAddress=127.0.0.1:2222 -o StrictModes=no -o AuthorizedKeysFile=.ssh/id_ed25519.pub &
echo 'Include ~/dotfiles/*.conf' >~/.ssh/config
printf '%s\n' 'Host forge' 'HostName 127.0.0.1' 'Port 2222' 'ForwardAgent yes' 'ControlMaster auto' \
    'ControlPath ~/.ssh/master' 'ControlPersist 1m' 'PermitLocalCommand yes' 'LocalCommand echo local' \
    >~/dotfiles/ssh.conf
git init -q --bare "$WORLD/remote.git"
git remote add origin "tester@forge:$WORLD/remote.git"
await_port 2222
forge() { run --allow-ssh forge "$@"; }
expect 128 'allow it with --allow-ssh forge' run 'git push origin main'
expect 128 'Host key verification failed' forge 'git push origin main'
echo "[127.0.0.1]:2222 $(cat "$WORLD/host_key.pub")" >~/.ssh/known_hosts
expect 0 '' forge 'git push -qu origin main && git clone -q "$(git remote get-url origin)" /tmp/clone'
expect 0 "$(git rev-parse HEAD)" git -C "$WORLD/remote.git" rev-parse main
url=ssh://127.0.0.1:2222$WORLD/remote.git
expect 0 refs/heads/main run --allow-ssh 127.0.0.1:2222 "git ls-remote $url"
printf '%s\n' 'Host inner' 'HostName 127.0.0.1' 'Port 2222' 'ProxyJump forge' >>~/dotfiles/ssh.conf
expect 0 refs/heads/main run --allow-ssh inner "git ls-remote inner:$WORLD/remote.git"
[[ $(forge 'git ls-remote forge:$HOME/dotfiles' 2>&1) != *fs_read* ]] || fail "a note on a remote's path"

echo "and nothing else"
logins=$(grep -c Accepted "$WORLD/sshd.log")
expect 128 'allow it with --allow-ssh 127.0.0.1:2222' forge "git ls-remote $url"
expect 128 'allow it with --allow-ssh' run --allow-ssh 127.0.0.1 "git ls-remote $url"
expect 128 'allow it with --allow-ssh' run --allow-ssh git@forge 'git fetch'
expect 128 "only git's fetch and push" forge 'git fetch --upload-pack=id'
expect 128 'has a character' forge "git ls-remote \"forge:x';id;'\""
expect 126 'has a character' forge "$(request git-ssh '--ssh forge "" -oProxyCommand=id git-upload-pack x')"
expect 0 '' forge --allow ~/dotfiles '! ssh forge true && ! echo >>~/dotfiles/ssh.conf'
expect 0 "$logins" grep -c Accepted "$WORLD/sshd.log"
expect 125 'is not [USER@]HOST[:PORT]' run --allow-ssh '*.example.com' true
expect 125 'needs a mount namespace' sign --isolation landlock true

echo "a profile asks for both, for a git that it controls, through a daemon"
cat >"$WORLD/profile.json" <<'EOF'
{
  "extends": "workspace", "allow_signing": true, "allow_ssh": ["forge"],
  "command_policies": {"commands": {"git": {"sandbox": {
    "fs_write": ["$WORKDIR"], "fs_read_file": ["@git:config-files"], "exec_paths": ["/usr/lib/git-core"]
  }}}}
}
EOF
export XDG_RUNTIME_DIR=$WORLD AGENT_SANDBOX_EXECD_SOCKET
AGENT_SANDBOX_EXECD_SOCKET=$("$AS" up --profile "$WORLD/profile.json")
expect 0 Good run "$both && git push -q origin main"
expect 0 "$(git rev-parse HEAD)" git -C "$WORLD/remote.git" rev-parse main
"$AS" down
