#!/bin/bash
# curl, git and npm in a sandbox, against servers outside it.
# shellcheck source=tests/net/world.sh disable=SC2016
. "${top_srcdir:?}/tests/net/world.sh"

start_site
git init -q .
cp "$WORLD/served/cert.pem" .
echo hello >"$WORLD/served/page"
online() { "$AS" exec --allow-domain packages.example.com --allow-domain git.example.com "$@"; }

echo "curl reaches allowed names, and only through the proxy"
expect 0 hello online 'curl -fsS http://packages.example.com:8080/page'
expect 0 hello online 'curl -fsS --cacert cert.pem https://packages.example.com:8443/page'
expect 7 '' online 'curl -fsS --noproxy "*" http://203.0.113.7:8080/page'
expect 7 '' "$AS" exec 'curl -fsS --noproxy "*" http://203.0.113.7:8080/page'

echo "with no host allowed, a refusal still names its flag"
expect 56 'allow it with --allow-domain git.example.com' \
    "$AS" exec --report "$WORLD/report" 'curl -s http://git.example.com:8080/page'
expect 0 '"subject":"git.example.com"' cat "$WORLD/report"
expect 1 'allow it with --allow-domain packages.example.com' "$AS" exec \
    'npm install --no-update-notifier --registry https://packages.example.com:8443 greet'

echo "that proxy gives way to the profile, and the sandbox's loopback needs none"
with_profile() {
    echo "{\"extends\": \"workspace\", $1}" >"$WORLD/profile.json"
    "$AS" exec --profile "$WORLD/profile.json" 'echo "<$http_proxy,$https_proxy>"'
}
expect 0 '<,>' with_profile '"network": {"block": true}'
expect 0 '<,>' with_profile '"network": {"connect_port": [3128]}'
expect 0 '<,>' with_profile '"network": {"allow_all": true}'
expect 0 '<,mine>' with_profile '"environment": {"set_vars": {"https_proxy": "mine"}}'
expect 0 'all direct' "$AS" exec 'mkfifo /tmp/up
    python3 -um http.server 8000 >/tmp/up 2>/dev/null & read -r _ </tmp/up
    for host in localhost 127.0.0.1 0.0.0.0; do curl -fsSo /dev/null "$host:8000" || exit; done
    kill $!; grep -qs execd-proxy /proc/[0-9]*/comm || echo all direct'

echo "deny_domain prevails over a flag, by name and by the address behind a name"
denying() {
    echo "{\"network\": {\"deny_domain\": [\"$1\"]}}" >"$WORLD/profile.json"
    online --profile "$WORLD/profile.json" "curl -fsS http://$2.example.com:8080/page"
}
expect 0 hello denying git.example.com packages
expect 22 "refused by the profile's deny_domain git.example.com" denying git.example.com git
expect 22 'deny_domain 203.0.113.0/24' denying 203.0.113.0/24 git

echo "a refusal is in the notes, the report and the audit file, and its flag works"
refused='curl -fs --cacert cert.pem https://other.example.com:8443/page || exit 9'
expect 9 'agent-sandbox: connection to other.example.com:8443 refused; allow it with --allow-domain other.example.com' \
    online --report "$WORLD/report" --audit "$WORLD/audit" "$refused"
expect 0 '"subject":"other.example.com"' cat "$WORLD/report"
expect 0 1 grep -c '"allowed":false.*"event":"domain"' "$WORLD/audit"
expect 0 hello online --allow-domain other.example.com "$refused"
intranet='curl -fs http://intranet.example.com:8080/page'
expect 22 'private address 10.1.2.3; allow it with --allow-domain 10.1.2.3:8080' \
    "$AS" exec --allow-domain '*.example.com' "$intranet"
expect 0 hello "$AS" exec --allow-domain '*.example.com' --allow-domain 10.1.2.3:8080 "$intranet"

echo "git pushes a pack too large for one request, and clones it over TLS"
head -c 3000000 /dev/urandom >large
expect 0 '' online 'git add large && git commit -qm large &&
    git push -q http://git.example.com:8080/project.git main &&
    git -c http.sslCAInfo=cert.pem clone -q https://git.example.com:8443/project.git /tmp/copy &&
    cmp large /tmp/copy/large'

echo "git finds the proxy though the user's settings name another"
git config http.proxy http://127.0.0.1:9
expect 0 refs/heads/main online 'git ls-remote http://git.example.com:8080/project.git'
git config --unset http.proxy

echo "a plain request for an https:// URL is encrypted by the proxy, for a server that is trusted"
cp large "$WORLD/served"
plainly() { echo "curl -sS --fail-with-body --request-target https://$1 http://packages.example.com"; }
secure=$(plainly packages.example.com:8443/large)
expect 0 '' online --env SSL_CERT_FILE="$PWD/cert.pem" "$secure | cmp - large"
expect 22 'packages.example.com securely: self-signed certificate' online "$secure"
expect 22 'securely: IP address mismatch' online --allow-domain 203.0.113.7 \
    --env SSL_CERT_FILE="$PWD/cert.pem" "$(plainly 203.0.113.7:8443/page)"
expect 22 'securely: wrong version number' online "$(plainly packages.example.com:8080/page)"
export NODE_EXTRA_CA_CERTS=$PWD/cert.pem
expect 0 '' online "$(plainly packages.example.com:8443/echo) -H Expect: --data-binary @large | cmp - large"

echo "all_proxy may name a SOCKS server"
python3 "$WORLD/tests/net/socks.py" me p@ss &
await_port 1080
for line in "$secure" 'curl -fsS http://packages.example.com:8080/large' \
    'curl -fsS http://203.0.113.7:8080/large' \
    'curl -fsS --cacert cert.pem https://packages.example.com:8443/large'; do
    all_proxy=socks5h://me:p%40ss@127.0.0.1 \
        expect 0 '' online --allow-domain 203.0.113.7 "$line | cmp - large"
done
all_proxy=socks5://me:wrong@127.0.0.1 expect 22 'all_proxy refuses the login' online "$secure"
all_proxy=socks5://me:p%40ss@127.0.0.1 \
    expect 22 'all_proxy answered 5' online "$(plainly packages.example.com:1/)"
unset NODE_EXTRA_CA_CERTS

echo "npm installs"
echo '{}' >package.json
expect 0 greetings online 'npm install --no-audit --no-update-notifier --cafile cert.pem \
    --registry https://packages.example.com:8443 greet && node -p "require(\"greet\")"'

echo "a command is held to its own list"
cat >"$WORLD/profile.json" <<'EOF'
{"extends": "workspace", "network": {"allow_domain": ["git.example.com"]},
 "command_policies": {"commands": {"curl": {"sandbox": {
     "network": {"allow_domain": ["packages.example.com"]}}}}}}
EOF
held() { "$AS" exec --profile "$WORLD/profile.json" "$@"; }
expect 0 hello held 'curl -fsS http://packages.example.com:8080/page'
expect 22 'network.allow_domain of curl' held 'curl -fs http://git.example.com:8080/page'
expect 0 refs/heads/main held 'git ls-remote http://git.example.com:8080/project.git'
expect 128 '--allow-domain packages.example.com' \
    held 'git ls-remote http://packages.example.com:8080/project.git'

echo "the user's proxy is chained to, and its password stays outside"
printf '%s\n' 'import socket' 'client = socket.create_server(("127.0.0.1", 8888)).accept()[0]' \
    'client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + client.recv(4096))' | python3 &
await_port 8888
export http_proxy=http://me:hunter2@127.0.0.1:8888
expect 0 'GET http://git.example.com/page' online 'curl -fsS http://git.example.com/page'
expect 1 '' online 'cat /proc/*/environ 2>/dev/null | grep -q hunter2'
unset http_proxy

echo "ports are forwarded both ways"
expect 0 hello "$AS" exec --connect-port 8080 'curl -fsS http://localhost:8080/page'
expect 7 '' "$AS" exec --connect-port 8443 'curl -fsS http://localhost:8080/page'
expect 125 "port 8080 of the host's loopback" "$AS" exec --open-port 8080 true
mkfifo ready
"$AS" exec --open-port 3000 'python3 -um http.server --bind 127.0.0.1 3000 >ready 2>/dev/null' &
exec 3<ready
read -r -t 120 _ <&3
expect 0 '{}' sh -c 'echo {} >page && curl -fsS http://localhost:3000/page'
expect 7 '' curl -fsS http://203.0.113.7:3000/page
kill $!
wait $! || true
expect 7 '' curl -fsS http://localhost:3000/page
