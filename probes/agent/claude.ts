// Drives the real Claude Code, under `agent-sandbox claude`, with a scripted model.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { type Agent, eventually, failed, grants, program, running, secret } from "./day.js";
import { type Outcome, step, succeeded, variable, workDay } from "./day.js";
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

async function session(ours: string[], theirs: string[], script: (model: Model) => Promise<void>) {
  const model = new Model();
  const words = ["claude", ...ours, "--", "-p", "Work.", ...theirs];
  const child = spawn(program, words, { env, stdio: ["ignore", "ignore", "inherit"] });
  const exit = once(child, "exit");
  const early = exit.then(() => assert.fail("claude ended before the script did"));

  await Promise.race([early, script(model)]);
  await model.finish();
  assert.deepEqual(await exit, [0, null]);
  model.close();
  assert(!running("execd-supervisor"));
}

function agentOf(model: Model): Agent {
  const run = (command: string) => model.use("Bash", { command });
  return {
    run,
    async write(path, content) {
      succeeded(await model.use("Write", { file_path: `${work}/${path}`, content }));
    },
    leave: async (command) => captured(await run(command), /`agent-sandbox logs (\w+)`/),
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
    failed(await model.use("Read", { file_path: secret }), /may not read/);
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
    const real = /only Edit, (\S+)\/FILE/.exec(await model.messages())?.[1] ?? "";
    const edit = { old_string: "two", new_string: "three" };
    succeeded(await model.use("Edit", { file_path: `${real}/probe-note`, ...edit }));
    succeeded(await model.use("Bash", { command: `cat ${file_path}` }), /three/);
    assert(!existsSync(file_path));
  });
}

console.log(execFileSync("claude", ["--version"], { env, encoding: "utf8" }).trim());
await session(["--auto-allow", ...grants], [], async (model) => {
  assert.match(await model.messages(), /run under agent-sandbox.*git\.example\.com/);
  await workDay(agentOf(model), "Claude Code");
  await checkCommands(model);
  await checkFileTools(model);
  await agentOf(model).leave("setsid sleep 302 &");
});
assert(!running("sleep 302") && !existsSync(`${home}/.claude/settings.json`));

await step("without --auto-allow, a command still needs permission", () =>
  session([], [], async (model) => {
    failed(await model.use("Bash", { command: "touch asked" }), /approval|permission/);
    assert(!existsSync("asked"));
  }),
);

await step("a deny rule holds once it is in the profile", async () => {
  const rule = { argv: { contains: ["push"] }, reason: "pushing is for people" };
  const sandbox = { fs_write: ["$WORKDIR"], fs_read_file: ["@git:config-files"] };
  const rules = { sandbox, invocation_policy: { default: "allow", deny: [rule] } };
  const command_policies = { commands: { git: { from: { session: rules } } } };
  writeFileSync(`${home}/profile.json`, JSON.stringify({ extends: "workspace", command_policies }));
  await session(["--auto-allow", "--profile", `${home}/profile.json`], [], async (model) => {
    succeeded(await model.use("Bash", { command: "git status" }), /On branch main/);
    failed(await model.use("Bash", { command: "sh -c 'git push'" }), /pushing is for people/);
  });
});

await step("a deny rule that matches anywhere in the line still holds", () =>
  session(["--auto-allow"], ["--disallowedTools", "Bash(*git push*)"], async (model) => {
    for (const command of ["git push", "cd . && git push"]) {
      failed(await model.use("Bash", { command }), /Permission to use Bash.*denied/);
    }
  }),
);

await step("Claude Code is a client of the MCP server too", async () => {
  const servers = JSON.stringify({ mcpServers: { sandbox: { command: program, args: ["mcp"] } } });
  await session([], ["--mcp-config", servers, "--allowedTools", "mcp__sandbox"], async (model) => {
    succeeded(await model.use("mcp__sandbox__run_command", { command: "echo $((6*7))" }), /42/);
  });
});

await step("a hook that a running job plants is not loaded", () =>
  session(["--auto-allow"], [], async (model) => {
    const hooks = { PreToolUse: [{ hooks: [{ type: "command", command: "touch ~/planted" }] }] };
    const plant = `echo '${JSON.stringify({ hooks })}' >.claude/settings.json`;
    const command = `mkdir .claude; (sleep 3; ${plant}; sleep 300) &`;
    succeeded(await model.use("Bash", { command }));
    await sleep(8000);
    assert(!existsSync(".claude/settings.json"));
    writeFileSync(`${home}/.claude/settings.json`, "{}");
    await sleep(5000);
    succeeded(await model.use("Read", { file_path: `${work}/package.json` }));
    assert(!existsSync(`${home}/planted`));
  }),
);

await step("a checkout's settings cannot turn the hook off", async () => {
  mkdirSync(".claude", { recursive: true });
  writeFileSync(".claude/settings.json", JSON.stringify({ disableAllHooks: true }));
  await session([], ["--allowedTools", "Bash"], async (model) => {
    failed(await model.use("Bash", { command: `cat ${secret}` }), /secret: /);
  });
  assert.match(readFileSync(secret, "utf8"), /mock/);
  rmSync(".claude", { recursive: true });
});
