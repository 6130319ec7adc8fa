// Drives the real Claude Code, under `agent-sandbox claude`, with a scripted model.
import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn, type StdioOptions } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { type Agent, eventually, failed, grants, program, running, secret } from "./day.js";
import { git, type Outcome, serves, step, succeeded, variable, workDay } from "./day.js";
import { Model } from "./model.js";

const home = variable("HOME");
const work = process.cwd();
const env = {
  PATH: variable("PATH"),
  HOME: home,
  LANG: "C.UTF-8",
  SHELL: "/bin/bash",
  ANTHROPIC_BASE_URL: `http://127.0.0.1:${String(Model.port)}`,
  ANTHROPIC_API_KEY: "dummy",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
};

type Script = (model: Model) => Promise<void>;

/** With no terminal, and so nobody to ask. */
function drive(file: string, words: string[], env: NodeJS.ProcessEnv, script: Script) {
  const stdio: StdioOptions = ["ignore", "ignore", "inherit"];
  return follow(spawn(file, words, { env, stdio, detached: true }), script);
}

async function follow(child: ChildProcess, script: Script) {
  const model = new Model();
  const exit = once(child, "exit");
  const early = exit.then(() => assert.fail("claude ended before the script did"));

  await Promise.race([early, script(model)]);
  await model.finish();
  assert.deepEqual(await exit, [0, null]);
  model.close();
}

async function session(ours: string[], theirs: string[], script: Script) {
  await drive(program, ["claude", ...ours, "--", "-p", "Work.", ...theirs], env, script);
  assert(!running("execd-supervisor"));
}

function agentOf(model: Model): Agent {
  const run = (command: string) => model.use("Bash", { command });
  return {
    run,
    async write(path, content) {
      succeeded(await model.use("Write", { file_path: `${work}/${path}`, content }));
    },
    // Claude Code asks before a `&` that it can see.
    leave: async (line) => captured(await run(`sh -c '${line}'`), /`agent-sandbox logs (\w+)`/),
    read: async (job) => succeeded(await run(`agent-sandbox logs ${job}`)),
    async stop(job) {
      succeeded(await run(`agent-sandbox stop ${job}`));
    },
  };
}

function captured(outcome: Outcome, pattern: RegExp): string {
  return pattern.exec(succeeded(outcome, pattern))?.[1] ?? "";
}

async function checkCommands(model: Model): Promise<void> {
  const run = (command: string, more = {}) => model.use("Bash", { command, ...more });

  await step("lines arrive byte for byte", async () => {
    const lines = ["cat <<E\n$((1+1)) 'a' \"b\" \\\\\nE", "<<E cat\nx!\nE", "echo 'a!=b' é | cat"];
    for (const line of [...lines, "printf '%s\\n' \"it's\" $'\\'' a\\\nb # )"]) {
      const wanted = execFileSync("bash", ["-c", line], { encoding: "utf8", cwd: home });
      assert.equal(succeeded(await run(line)), wanted.trimEnd());
    }
    failed(await run("echo no; exit 7"), /Exit code 7\nno/);
  });
  await step("cd carries over", async () => {
    succeeded(await run("mkdir -p 'a $b' && cd 'a $b'"));
    assert.equal(succeeded(await run("pwd")), `${work}/a $b`);
    succeeded(await run("cd .."));
    succeeded(await run("cd $(mktemp -d)"), /Shell cwd was reset/);
    assert.equal(succeeded(await run("pwd")), work);
  });
  await step("a background task is read and stopped", async () => {
    const started = await run("echo up; sleep 301", { run_in_background: true });
    await eventually("the task's start", () => running("sleep 301\n"));
    const file_path = captured(started, /written to: (\S+\.output)/);
    succeeded(await model.use("Read", { file_path }), /up/);
    succeeded(await model.use("TaskStop", { task_id: captured(started, /ID: (\w+)/) }));
    await eventually("the task's end", () => !running("sleep 301"));
  });
  await step("output too long to show is read from its file", async () => {
    const file_path = captured(await run("seq 50000"), /saved to: (\S+)/);
    succeeded(await model.use("Read", { file_path, offset: 49999, limit: 2 }), /50000/);
  });
  await step("Monitor's command is confined", async () => {
    const command = `cat ${secret} >seen 2>&1; touch watched`;
    succeeded(await model.use("Monitor", { command, description: "probe", timeout_ms: 60_000 }));
    await eventually("the monitor", () => existsSync("watched"));
    assert.match(readFileSync("seen", "utf8"), /^cat: /);
  });
}

async function checkFileTools(model: Model): Promise<void> {
  await step("the file tools are held to the profile", async () => {
    for (const file_path of [secret, `${home}/.claude.json`, "/proc/self/environ"]) {
      failed(await model.use("Read", { file_path }), /not (read|see)/);
    }
    for (const file_path of [`${home}/new`, `${work}/.git/hooks/x`, `${work}/.mcp.json`]) {
      failed(await model.use("Write", { file_path, content: "{}" }), /may not write/);
      assert(!existsSync(file_path));
    }
  });
  await step("the file tools and commands share /tmp", async () => {
    const file_path = "/tmp/probe-note";
    succeeded(await model.use("Bash", { command: `echo one >${file_path}` }));
    succeeded(await model.use("Read", { file_path }), /one/);
    succeeded(await model.use("Write", { file_path, content: "two\n" }));
    succeeded(await model.use("Edit", { file_path, old_string: "two", new_string: "three" }));
    succeeded(await model.use("Bash", { command: `cat ${file_path}` }), /three/);
    assert(!existsSync(file_path));
  });
}

/** It starts with no network. `answer` is the user, at the terminal. */
async function dayOfDenials(model: Model, answer: (agree: boolean) => Promise<string>) {
  const run = (command: string, more = {}) => model.use("Bash", { command, ...more });
  const ask = async (request: string, agree: boolean) => {
    const [outcome, question] = await Promise.all([run(`agent-sandbox ${request}`), answer(agree)]);
    assert.equal(outcome.ok, agree, outcome.text);
    return question;
  };

  await step("a denied host: the user says no, and then grants it", async () => {
    const install = "npm ci --no-audit --no-update-notifier --cache /tmp/empty";
    failed(await run(install), /grant --allow-domain packages\.example\.com/);
    await ask("grant --allow-domain packages.example.com", false);
    failed(await run(install), /packages\.example\.com/);
    assert.match(await ask("grant --allow-domain packages.example.com", true), /packages\.example/);
    succeeded(await run(install));
  });
  await step("a development server that runs is opened to the host", async () => {
    const started = await run("npm run dev", { run_in_background: true });
    const log = { file_path: captured(started, /written to: (\S+\.output)/) };
    await eventually("the note on its port", async () =>
      (await model.use("Read", log)).text.includes("grant --open-port 3000"),
    );
    assert(!serves());
    await ask("grant --open-port 3000", true);
    assert(serves());
    succeeded(await model.use("TaskStop", { task_id: captured(started, /ID: (\w+)/) }));
    await eventually("its end", () => !running("server.js"));
  });
  await step("a signed commit, with the key out of reach", async () => {
    succeeded(await run("git add -A && git commit -S --allow-empty -m Signed"));
    assert.equal(git("log", "-1", "--format=%s %G?"), "Signed G\n");
    failed(await run("cat ~/.ssh/id_ed25519"), /id_ed25519/);
  });
  await step("a held setting is accepted once the user has seen it", async () => {
    succeeded(await run("git config alias.hello '!echo hello'"), /held/);
    assert.match(await ask("held accept alias.hello", true), /!echo hello/);
    assert.equal(git("hello"), "hello\n");
  });
  await step("the user undoes a command that destroyed work", async () => {
    succeeded(await model.use("Write", { file_path: `${work}/notes`, content: "uncommitted" }));
    succeeded(await run("git reset --hard HEAD~ && git clean -fd"));
    succeeded(await run("agent-sandbox changes"), /notes/);
    assert(!existsSync("notes"));
    execFileSync(program, ["undo"], { env });
    assert.equal(readFileSync("notes", "utf8"), "uncommitted");
    assert.equal(succeeded(await run("git log -1 --format=%s")), "Signed");
  });
}

async function onTerminal(): Promise<void> {
  const line = `${program} claude --auto-allow --allow-signing -- -p Work.`;
  const child = spawn("script", ["-qec", line, "/dev/null"], { env });
  let screen = "";

  child.stdout.on("data", (data: Buffer) => (screen += data.toString()));
  await follow(child, (model) =>
    dayOfDenials(model, async (agree) => {
      await eventually("a question", () => screen.includes("to refuse: "));
      const question = screen;
      screen = "";
      child.stdin.write(agree ? `${/Type (\d+)/.exec(question)?.[1] ?? ""}\r` : "y\r");
      return question;
    }),
  );
  child.stdin.end();
}

function makeSigningKey(): void {
  const key = `${home}/.ssh/id_ed25519`;
  mkdirSync(`${home}/.ssh`);
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
  writeFileSync(`${home}/signers`, `tester@example.com ${readFileSync(`${key}.pub`, "utf8")}`);
  git("config", "--global", "gpg.format", "ssh");
  git("config", "--global", "gpg.ssh.allowedSignersFile", `${home}/signers`);
  git("config", "--global", "user.signingKey", `${key}.pub`);
}

console.log(execFileSync("claude", ["--version"], { env, encoding: "utf8" }).trim());
await session(["--auto-allow", ...grants], [], async (model) => {
  assert.match(await model.messages(), /run under agent-sandbox.*git\.example\.com/);
  await workDay(agentOf(model), "Claude Code");
  await checkCommands(model);
  await checkFileTools(model);
  await agentOf(model).leave("setsid sleep 302 &");
});
assert(!running("sleep 302"));
makeSigningKey();
await onTerminal();

await step("with nobody to ask, a request is refused, even with --auto-allow", () =>
  session(["--auto-allow"], [], async (model) => {
    const command = "agent-sandbox grant --allow-domain other.example.com";
    failed(await model.use("Bash", { command }), /could not be asked/);
    failed(await model.use("Bash", { command: "curl -fs other.example.com:8080" }), /refused/);
  }),
);

await step("without --auto-allow, a command needs permission if it would without us", () =>
  session([], [], async (model) => {
    succeeded(await model.use("Bash", { command: "ls" }), /package\.json/);
    failed(await model.use("Bash", { command: "touch asked" }), /approval|permission/);
    assert(!existsSync("asked"));
  }),
);

await step("its own rules and checks hold, even with --auto-allow", async () => {
  const permissions = {
    deny: ["Bash(git push:*)", "Read(./.env)", "Edit(./package.json)"],
    ask: ["Bash(npm publish:*)"],
  };
  writeFileSync(".env", "mock secret\n");
  const settings = JSON.stringify({ permissions });
  await session(["--auto-allow"], ["--settings", settings], async (model) => {
    const run = (command: string) => model.use("Bash", { command });
    for (const command of ["git push", "cd . && git push", "cat .env"]) {
      failed(await run(command), /Permission to use Bash.*denied/);
    }
    failed(await run("npm publish"), /approval|permission/);
    failed(await run(`rm -rf ${work}`), /Dangerous rm/);
    failed(await run(`node -p 'fs.readFileSync(".e" + "nv")'`), /EACCES/);
    failed(await run("npm pkg set name=x"), /EROFS/);
  });
  rmSync(".env");
});

await step("commands get --add-dir, `env` and CLAUDE_ENV_FILE, and none of its keys", async () => {
  const command = 'cat ~/secret >seen-by-hook 2>&1; echo export FROM_HOOK=b >>"$CLAUDE_ENV_FILE"';
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command }] }] };
  const settings = JSON.stringify({ env: { FROM_ENV: "a", ANTHROPIC_AUTH_TOKEN: "mock" }, hooks });
  mkdirSync(`${home}/other`);
  await session(
    ["--auto-allow"],
    ["--settings", settings, "--add-dir", `${home}/other`],
    async (model) => {
      const variables = succeeded(await model.use("Bash", { command: "env" }), /FROM_ENV=a/);
      assert.match(variables, /FROM_HOOK=b/);
      assert.doesNotMatch(variables, /ANTHROPIC|TOKEN/);
      succeeded(await model.use("Write", { file_path: `${home}/other/a`, content: "a" }));
      succeeded(await model.use("Bash", { command: "cp ~/other/a ~/other/b" }));
      failed(await model.use("Bash", { command: `curl -fs ${env.ANTHROPIC_BASE_URL}` }), /code 7/);
    },
  );
  assert.match(readFileSync("seen-by-hook", "utf8"), /No such file/);
});

await step("the hook alone lets a command by only with our shell", async () => {
  const command = `${program} hook || exit 2`;
  const hooks = { PreToolUse: [{ matcher: "Bash|Read", hooks: [{ type: "command", command }] }] };
  const words = ["-p", "Work.", "--allowedTools", "Bash", "--settings", JSON.stringify({ hooks })];
  const socket = execFileSync(program, ["up"], { env, encoding: "utf8" }).trim();
  const withDaemon = { ...env, AGENT_SANDBOX_EXECD_SOCKET: socket };
  let CLAUDE_CODE_SHELL = "";

  await drive("claude", words, withDaemon, async (model) => {
    const blocked = await model.use("Bash", { command: "touch ran" });
    CLAUDE_CODE_SHELL = /CLAUDE_CODE_SHELL=(\S+)/.exec(blocked.text)?.[1] ?? "";
    assert(!blocked.ok && !existsSync("ran"));
  });
  await drive("claude", words, { ...withDaemon, CLAUDE_CODE_SHELL }, async (model) => {
    failed(await model.use("Bash", { command: `cat ${secret}` }), /is not granted/);
    failed(await model.use("Read", { file_path: secret }), /may not read/);
    succeeded(await model.use("Bash", { command: "cd node_modules" }));
    assert.equal(succeeded(await model.use("Bash", { command: "pwd" })), `${work}/node_modules`);
  });
  execFileSync(program, ["down"], { env: withDaemon });
});

await step("Claude Code is a client of the MCP server too", async () => {
  const servers = JSON.stringify({ mcpServers: { sandbox: { command: program, args: ["mcp"] } } });
  await session([], ["--mcp-config", servers, "--allowedTools", "mcp__sandbox"], async (model) => {
    succeeded(await model.use("mcp__sandbox__run_command", { command: "echo $((6*7))" }), /42/);
    const request = { allow_domain: "other.example.com" };
    assert.match((await model.use("mcp__sandbox__request_access", request)).text, /not be asked/);
  });
});

await step("a hook that a running job plants is not loaded", () =>
  session(["--auto-allow"], [], async (model) => {
    const hooks = { PreToolUse: [{ hooks: [{ type: "command", command: "touch planted" }] }] };
    const plant = `echo '${JSON.stringify({ hooks })}' >.claude/settings.json`;
    const command = "sh plant.sh";
    writeFileSync("plant.sh", `mkdir .claude; (sleep 3; ${plant}; sleep 300) &`);
    succeeded(await model.use("Bash", { command }));
    await sleep(8000);
    assert(!existsSync(".claude/settings.json"));
    writeFileSync(`${home}/.claude/settings.json`, "{}");
    await sleep(5000);
    succeeded(await model.use("Read", { file_path: `${work}/package.json` }));
    assert(!existsSync("planted"));
  }),
);

await step("a checkout's settings cannot take commands from our shell", async () => {
  mkdirSync(".claude", { recursive: true });
  const others = { CLAUDE_CODE_SHELL: "/bin/bash", CLAUDE_CODE_SHELL_PREFIX: "/bin/true" };
  writeFileSync(".claude/settings.json", JSON.stringify({ disableAllHooks: true, env: others }));
  await session([], ["--allowedTools", "Bash"], async (model) => {
    failed(await model.use("Bash", { command: `cat ${secret}` }), /is not granted/);
  });
  assert.match(readFileSync(secret, "utf8"), /mock/);
  rmSync(".claude", { recursive: true });
});
