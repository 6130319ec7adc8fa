#!/bin/bash
# git reaches an sshd through ssh and an ssh-agent, none of which the floor can use.
# An argument names a profile to try in place of the one below.
# shellcheck source=tests/net/world.sh disable=SC2016
. "${top_srcdir:?}/tests/net/world.sh"

profile=${1:-$WORLD/profile.json}
cat >"$WORLD/profile.json" <<'EOF'
{
  "extends": "default",
  "filesystem": {"allow": ["$WORKDIR"]},
  "command_policies": {
    "credentials": {
      "agent": {"type": "local-socket", "path": "$SSH_AUTH_SOCK", "mode": "connect",
                "env_var": "SSH_AUTH_SOCK"}
    },
    "commands": {
      "git": {
        "can_use": ["ssh"],
        "from": {"session": {
          "sandbox": {
            "fs_write": ["$WORKDIR", "@git:common-dir"],
            "fs_read_file": ["@git:config-files"],
            "exec_paths": ["/bin/sh", "/usr/lib/git-core", "/usr/libexec/git-core"],
            "environment": {"allow_vars": ["HOME", "PATH"]}
          },
          "invocation_policy": {
            "default": "allow",
            "deny": [{"argv": {"contains": ["push", "--force"]}, "reason": "use --force-with-lease"}]
          }
        }}
      },
      "ssh": {"from": {
        "session": "deny",
        "git": {"sandbox": {
          "use_credentials": ["agent"],
          "network": {"allow_all": true},
          "fs_read_file": ["~/.ssh/config"],
          "fs_write_file": ["~/.ssh/known_hosts"]
        }}
      }}
    }
  }
}
EOF

mkdir -m 700 ~/.ssh
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
ssh-keygen -q -t ed25519 -N '' -f "$WORLD/host_key"
printf '%s\n' 'Host origin' 'HostName 127.0.0.1' 'Port 2222' 'StrictHostKeyChecking accept-new' \
    'HashKnownHosts no' >~/.ssh/config
touch ~/.ssh/known_hosts
"$(command -v sshd)" -D -f /dev/null -E "$WORLD/sshd.log" -h "$WORLD/host_key" -o PidFile=none \
    -o ListenAddress=127.0.0.1:2222 -o StrictModes=no -o AuthorizedKeysFile=.ssh/id_ed25519.pub &
export SSH_AUTH_SOCK=$WORLD/agent.socket
ssh-agent -a "$SSH_AUTH_SOCK" >/dev/null
ssh-add -q ~/.ssh/id_ed25519
await_port 2222

git init -q --bare "$WORLD/remote.git"
git init -q .
git remote add origin "origin:$WORLD/remote.git"
run() { "$AS" exec --profile "$profile" "$@" </dev/null; }

echo "git pushes and fetches"
expect 0 '' run 'echo one >file && git add file && git commit -qm one && git push -qu origin main'
expect 0 one git -C "$WORLD/remote.git" show main:file
expect 0 '[127.0.0.1]:2222' cat ~/.ssh/known_hosts
git clone -q "$WORLD/remote.git" "$WORLD/other"
git -C "$WORLD/other" commit -q --allow-empty -m 'from elsewhere'
git -C "$WORLD/other" push -q
expect 0 'from elsewhere' run 'git fetch -q && git log -1 --format=%s origin/main'
expect 0 refs/heads/main run 'echo ls-remote origin | xargs /usr/bin/git'
expect 126 'use --force-with-lease' run 'git push --force'

echo "the floor is refused the key, the agent and ssh"
logins=$(grep -c Accepted "$WORLD/sshd.log")
expect 1 '' run 'cat ~/.ssh/id_ed25519'
expect 128 '' run 'git hash-object ~/.ssh/id_ed25519'
expect 0 unset run 'echo "${SSH_AUTH_SOCK-unset}"'
expect 2 '' run "SSH_AUTH_SOCK=$SSH_AUTH_SOCK ssh-add -l"
expect 126 ssh run 'ssh origin true'
expect 126 ssh run 'sh -c "/usr/bin/ssh origin true"'
expect 7 '' run 'curl -s --noproxy "*" http://127.0.0.1:2222'
expect 0 "$logins" grep -c Accepted "$WORLD/sshd.log"

echo "it was the agent that signed"
ssh-add -qD
expect 128 'Permission denied' run 'git fetch'
