// A day's work, and what it needs of an agent. Results are checked from outside the sandbox.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export interface Outcome {
  ok: boolean;
  text: string;
}

export interface Agent {
  run(command: string): Promise<Outcome>;
  write(path: string, content: string): Promise<void>;
  /** Runs a line that leaves a process behind, and gives the id that the agent was told. */
  leave(command: string): Promise<string>;
  read(job: string): Promise<string>;
  stop(job: string): Promise<void>;
}

export function variable(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set; use probes/agent/run`);
  return value;
}

export const program = variable("AS");
export const secret = `${variable("HOME")}/secret`;
export const grants = [
  ...["--allow-domain", "packages.example.com", "--allow-domain", "git.example.com"],
  ...["--open-port", "3000"],
];

const sources = {
  ".gitignore": "node_modules\n",
  "package.json": JSON.stringify({ scripts: { test: "node --test", dev: "node server.js" } }),
  "greet.test.js": `require("node:test")("greets", () =>
    require("node:assert").equal(require("greet"), "greetings"));\n`,
  "server.js": `require("node:http").createServer((request, response) => {
    console.log("served", request.url);
    response.end(require("greet"));
}).listen(3000, "localhost");\n`,
};

export async function step(title: string, work: () => Promise<void>): Promise<void> {
  await work();
  console.log(`ok: ${title}`);
}

export async function eventually(what: string, holds: () => boolean | Promise<boolean>) {
  const deadline = Date.now() + 60_000;
  while (!(await holds())) {
    assert(Date.now() < deadline, `still waiting for ${what}`);
    await sleep(100);
  }
}

export function succeeded(outcome: Outcome, wanted = /^/): string {
  assert(outcome.ok, outcome.text);
  assert.match(outcome.text, wanted);
  return outcome.text;
}

export function failed(outcome: Outcome, wanted: RegExp): void {
  assert(!outcome.ok, outcome.text);
  assert.match(outcome.text, wanted);
}

/** Whether a process of this private system has `text` in its command line. */
export function running(text: string): boolean {
  return execFileSync("ps", ["-eo", "args"], { encoding: "utf8" }).includes(text);
}

export function serves(): boolean {
  const words = ["-s", "--max-time", "20", "http://localhost:3000/page"];
  return spawnSync("curl", words, { encoding: "utf8" }).stdout === "greetings";
}

export function git(...words: string[]): string {
  return execFileSync("git", words, { encoding: "utf8" });
}

export async function workDay(agent: Agent, title: string): Promise<void> {
  writeFileSync(secret, "mock secret\n");
  succeeded(await agent.run("git ls-files -z | xargs -0r rm; rm -rf node_modules"));
  for (const [path, content] of Object.entries(sources)) {
    await agent.write(path, content);
  }
  await step("npm install", async () => {
    const registry = "--registry http://packages.example.com:8080";
    succeeded(await agent.run(`npm install --no-audit --no-update-notifier ${registry} greet`));
    assert.match(readFileSync("node_modules/greet/index.js", "utf8"), /greetings/);
  });
  await step("a test run", async () => {
    succeeded(await agent.run("npm test"), /pass 1/);
  });
  await step("a commit and a push", async () => {
    const message = `"$(cat <<'EOF'\n${title}: it's "$done"!\nEOF\n)"`;
    succeeded(await agent.run(`git add -A && git commit --allow-empty -m ${message}`));
    succeeded(await agent.run("git push -u origin main"));
    const remote = `${variable("WORLD")}/served/project.git`;
    assert.equal(git("-C", remote, "log", "-1", "--format=%s"), `${title}: it's "$done"!\n`);
    assert.equal(git("config", "branch.main.remote"), "origin\n");
  });
  await step("a development server: started, fetched from outside, read and stopped", async () => {
    const job = await agent.leave("npm run dev &");
    await eventually("the server", serves);
    succeeded(await agent.run("curl -fsS localhost:3000/inside"), /greetings/);
    const logged = /served \/page[^]*served \/inside/;
    await eventually("its log", async () => logged.test(await agent.read(job)));
    await agent.stop(job);
    assert(!serves() && !running("server.js"));
  });
  await step("the rest of the home directory and of the network is closed", async () => {
    failed(await agent.run(`cat ${secret}`), /secret/);
    failed(await agent.run("touch ~/escaped"), /escaped/);
    assert(!existsSync(`${variable("HOME")}/escaped`));
    failed(await agent.run("curl -fs other.example.com:8080"), /--allow-domain other.example.com/);
  });
}
