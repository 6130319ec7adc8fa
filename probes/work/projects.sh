# shellcheck shell=bash disable=SC2034,SC2154,SC2016
# Each function fills the current directory with a project whose tests print "answer 42", publishes
# its dependency under $site, and has the user download that. It sets `version`, and the `line` that
# builds and tests. Jobs cannot reach $url, so the line works only from the user's stores and settings.
rows=(npm pnpm pip uv cargo go maven gradle cmake maven_proxy gradle_proxy)

git config --global user.name Tester
git config --global user.email tester@example.com
git config --global init.defaultBranch main
git config --global http.extraHeader "Authorization: Bearer $token"

# put FILE: writes standard input there.
put() { install -Dm644 /dev/stdin "$1"; }
first_number() { "$@" 2>&1 | grep -oE '[0-9]+\.[0-9]+(\.[0-9]+)?' | sed -n 1p; }

node_project() {
    put "$SCRATCH/package/package.json" <<<'{"name": "dep", "version": "1.0.0",
        "scripts": {"postinstall": "exit 1"}}'
    put "$SCRATCH/package/index.js" <<<'module.exports = 42;'
    [ -e "$site/dep.tgz" ] || tar czf "$site/dep.tgz" -C "$SCRATCH" package
    put "$site/npm/dep" <<<"{\"name\": \"dep\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\":
        {\"1.0.0\": {\"name\": \"dep\", \"version\": \"1.0.0\", \"hasInstallScript\": true, \"dist\":
        {\"tarball\": \"$url/dep.tgz\", \"shasum\": \"$(sha1sum <"$site/dep.tgz" | cut -c-40)\"}}}}"
    printf '%s\n' "registry=$url/npm/" ignore-scripts=true update-notifier=false audit=false \
        "//$address/npm/:_authToken=$token" >~/.npmrc
    echo '{"dependencies": {"dep": "1.0.0"}, "scripts": {"test": "node --test"}}' >package.json
    echo 'require("node:test")("dep", () => console.log("answer", require("dep")));' >a.test.js
    echo node_modules >.gitignore
    version=$("$1" --version)
    "$1" install
}

npm_project() {
    node_project npm
    line='npm ci --offline; npm test'
}

pnpm_project() {
    node_project pnpm
    line='pnpm install --offline --frozen-lockfile; pnpm test; test -z "$(git status --porcelain)"'
}

python_project() {
    local info=$SCRATCH/wheel/dep-1.0.dist-info
    put "$SCRATCH/wheel/dep.py" <<<'ANSWER = 42'
    printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n' | put "$info/METADATA"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' | put "$info/WHEEL"
    printf '%s,,\n' dep.py dep-1.0.dist-info/{METADATA,WHEEL,RECORD} | put "$info/RECORD"
    mkdir -p "$1"
    (cd "$SCRATCH/wheel" && zip -qr - .) >"$1/dep-1.0-py3-none-any.whl"
    printf '%s\n' 'import unittest, dep' 'class Test(unittest.TestCase):' \
        '    def test(self): print("answer", dep.ANSWER)' >test_dep.py
    printf '.venv\n__pycache__\n' >.gitignore
}

# pip cannot install from its cache alone, so this one finds its wheels by the user's settings.
pip_project() {
    python_project wheels
    printf '[global]\nindex-url = http://me:%s@%s/\nno-index = true\nfind-links =\n  wheels\n' \
        "$token" "$address" | put ~/.config/pip/pip.conf
    echo dep >requirements.txt
    version=$(first_number python3 -m ensurepip --version)
    line='python3 -m venv .venv; .venv/bin/pip install -r requirements.txt; .venv/bin/python -m unittest'
}

uv_project() {
    python_project "$site/simple/dep"
    printf '[[index]]\nurl = "http://me:%s@%s/simple"\ndefault = true\n' "$token" "$address" |
        put ~/.config/uv/uv.toml
    printf '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["dep"]\n' \
        >pyproject.toml
    version=$(first_number uv --version)
    uv sync -q
    line='uv run --offline --locked python -m unittest'
}

cargo_project() {
    local crate=$site/crates/dep/1.0.0/download
    printf '[package]\nname = "dep"\nversion = "1.0.0"\n' | put "$SCRATCH/dep-1.0.0/Cargo.toml"
    put "$SCRATCH/dep-1.0.0/src/lib.rs" <<<'pub const ANSWER: u8 = 42;'
    tar cz -C "$SCRATCH" dep-1.0.0 | put "$crate"
    put "$site/index/config.json" <<<"{\"dl\": \"$url/crates\"}"
    printf '{"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' \
        "$(sha256sum <"$crate" | cut -c-64)" | put "$site/index/3/d/dep"
    printf '[registries]\nown = { index = "sparse+%s/index/", token = "%s" }\n' "$url" "$token" |
        put ~/.cargo/config.toml
    printf '[package]\nname = "p"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n%s\n' \
        'dep = { version = "1", registry = "own" }' >Cargo.toml
    put src/lib.rs <<<'#[test] fn test() { println!("answer {}", dep::ANSWER); }'
    version=$(first_number cargo --version)
    cargo fetch -q
    line='cargo test --offline -- --nocapture'
}

go_project() {
    local module=example.com/dep files=$site/go/example.com/dep/@v
    put "$SCRATCH/$module@v1.0.0/dep.go" <<<$'package dep\nconst Answer = 42'
    put "$files/v1.0.0.mod" <<<"module $module"
    put "$files/v1.0.0.info" <<<'{"Version": "v1.0.0"}'
    (cd "$SCRATCH" && zip -qrD "$files/v1.0.0.zip" "$module@v1.0.0")
    go env -w "GOPROXY=$url/go" GOSUMDB=off CGO_ENABLED=0 GOFLAGS=-tags=mine
    go telemetry off || :
    printf 'module p\ngo 1.19\nrequire %s v1.0.0\n' "$module" >go.mod
    printf '%s\n' '//go:build mine' 'package p' "import (\"testing\"; \"$module\")" \
        'func TestDep(t *testing.T) { t.Log("answer", dep.Answer) }' >p_test.go
    version=$(first_number go version)
    go mod download "$module"
    line='go test -v'
}

java_project() {
    ln -sfn /usr/share/maven-repo "$site/maven"
    put src/main/java/Dep.java <<<'class Dep { static int answer() { return 42; } }'
    put src/test/java/DepTest.java <<<'public class DepTest {
        @org.junit.Test public void test() { System.out.println("answer " + Dep.answer()); } }'
}

maven_project() {
    local plugins='' name
    java_project
    put ~/.m2/settings.xml <<<"<settings>
        <servers><server><id>own</id><username>me</username><password>$token</password></server></servers>
        <mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>$url/maven</url></mirror></mirrors>
        </settings>"
    for name in resources compiler surefire; do
        plugins+="<plugin><artifactId>maven-$name-plugin</artifactId><version>$(first_number ls \
            "$site/maven/org/apache/maven/plugins/maven-$name-plugin")</version></plugin>"
    done
    put pom.xml <<<"<project><modelVersion>4.0.0</modelVersion>
        <groupId>p</groupId><artifactId>p</artifactId><version>1</version>
        <properties><maven.compiler.release>11</maven.compiler.release></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
        <version>4.x</version></dependency></dependencies>
        <build><plugins>$plugins</plugins></build></project>"
    echo target >.gitignore
    version=$(first_number mvn --version)
    outside 'mvn -B -q test' >"$SCRATCH/out" 2>&1 || cat "$SCRATCH/out"
    line='mvn -B --offline test'
}

gradle_project() {
    java_project
    printf 'org.gradle.daemon=false\nmavenPassword=%s\n' "$token" | put ~/.gradle/gradle.properties
    touch settings.gradle
    put build.gradle <<<"plugins { id 'java' }
        repositories { maven { url = '$url/maven'; allowInsecureProtocol = true } }
        dependencies { testImplementation 'junit:junit:4.x' }
        test { testLogging.showStandardStreams = true }"
    printf 'build\n.gradle\n' >.gitignore
    version=$(outside 'gradle --version' | sed -n 's/^Gradle //p')
    outside 'gradle -q test' >"$SCRATCH/out" 2>&1 || cat "$SCRATCH/out"
    line='gradle --offline test'
}

cmake_project() {
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'set(CMAKE_C_COMPILER_LAUNCHER ccache)' \
        'project(p C)' 'add_executable(p p.c)' 'enable_testing()' 'add_test(p p)' >CMakeLists.txt
    printf '#include <stdio.h>\nint main(void) { puts("answer 42"); }\n' >p.c
    echo build >.gitignore
    version=$(first_number cmake --version)
    cmake -B build >/dev/null && cmake --build build >/dev/null
    line='cmake -B build; ccache -z; cmake --build build; ctest --test-dir build -V
        ccache --print-stats | grep -q "^direct_cache_hit.1"'
}

# These two download through the proxy, and so need a flag. Java uses none for a plain 127.*.
through_proxy() {
    local url=http://[::ffff:${address%:*}]:${address#*:}
    "$1_project"
    line=${line/ --offline/} flags=(--allow-domain "$address")
}
maven_proxy_project() { through_proxy maven; }
gradle_proxy_project() { through_proxy gradle; }
