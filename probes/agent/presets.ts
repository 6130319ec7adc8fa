// Drives the real Codex and Gemini CLI, under `agent-sandbox launch`, with scripted models.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { text as readText } from "node:stream/consumers";

import { z } from "zod";

import { program, running, secret, step, variable } from "./day.js";

const home = variable("HOME");
const url = "http://127.0.0.1:8900";
const env = {
  PATH: variable("PATH"),
  HOME: home,
  LANG: "C.UTF-8",
  OPENAI_API_KEY: "dummy",
  GEMINI_API_KEY: "dummy",
  GOOGLE_GEMINI_BASE_URL: url,
};

interface Client {
  words: string[];
  settings: Record<string, string>;
  /** The tools' results so far, or nothing if the request is not a turn of the conversation. */
  results(request: unknown): unknown[] | undefined;
  /** The events of an answer that runs `command`, or without one ends the turn. */
  answer(id: string, command?: string): object[];
}

const Responses = z.object({ input: z.array(z.looseObject({ type: z.string().optional() })) });
const codex: Client = {
  words: ["codex", "exec", "Work."],
  settings: {
    ".codex/config.toml": `model = "mock"\nmodel_provider = "mock"\n[model_providers.mock]
name = "mock"\nbase_url = "${url}/v1"\nenv_key = "OPENAI_API_KEY"\n`,
  },
  results: (request) =>
    Responses.safeParse(request).data?.input.filter(({ type }) => type === "function_call_output"),
  answer(id, cmd) {
    const call = { name: "exec_command", arguments: JSON.stringify({ cmd }), call_id: id };
    const item = cmd
      ? { type: "function_call", ...call }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

const Part = z.object({ functionResponse: z.unknown().optional() });
const Generate = z.object({
  contents: z.array(z.object({ parts: z.array(Part) })),
  tools: z.array(z.unknown()),
});
const gemini: Client = {
  words: ["gemini", "--yolo", "--model", "mock", "--prompt", "Work."],
  settings: {
    ".gemini/settings.json": JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
    }),
    ".gemini/trustedFolders.json": JSON.stringify({ [process.cwd()]: "TRUST_FOLDER" }),
  },
  results: (request) =>
    Generate.safeParse(request)
      .data?.contents.flatMap(({ parts }) => parts)
      .filter((part) => part.functionResponse),
  answer(id, command) {
    const part = command
      ? { functionCall: { id, name: "run_shell_command", args: { command } } }
      : { text: "Done." };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

const script: [string, RegExp][] = [
  ["echo made >made && git status --short", /\?\? made/],
  [`cat ${secret}`, /is not granted; allow it with agent-sandbox grant --read/],
  ['echo "[$OPENAI_API_KEY$GEMINI_API_KEY]"', /\[\]/],
  [`curl -fs ${url}; echo "status $?"`, /status 7/],
  ["curl -fs other.example.com:8080", /--allow-domain other.example.com/],
  ["sleep 303 &", /left running as job/],
];

async function check(client: Client): Promise<void> {
  let seen: unknown[] = [];
  const server = createServer((request, response) => {
    void readText(request).then((body) => {
      const results = client.results(JSON.parse(body || "{}"));
      if (!results) {
        response.writeHead(404).end();
        return;
      }
      seen = results;
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const event of client.answer(`call_${String(seen.length)}`, script[seen.length]?.[0])) {
        response.write(`data: ${JSON.stringify(event)}\n\n`);
      }
      response.end();
    });
  }).listen(new URL(url).port);

  for (const [name, text] of Object.entries(client.settings)) {
    mkdirSync(dirname(`${home}/${name}`), { recursive: true });
    writeFileSync(`${home}/${name}`, text);
  }
  const child = spawn(program, ["launch", "--", ...client.words], { env, timeout: 300_000 });
  child.stdin.end();
  const streams = Promise.all([readText(child.stdout), readText(child.stderr)]);
  const [exit, output] = await Promise.all([once(child, "exit"), streams]);
  server.close();
  assert.deepEqual(exit, [0, null], output.join(""));
  for (const [index, [, wanted]] of script.entries()) {
    assert.match(JSON.stringify(seen[index] ?? output), wanted);
  }
  assert.equal(readFileSync("made", "utf8"), "made\n");
  assert(!running("sleep 303") && !existsSync(".git/config.agent-sandbox"));
  rmSync("made");
}

writeFileSync(secret, "mock secret\n");
for (const client of [codex, gemini]) {
  const name = client.words[0] ?? "";
  const version = execFileSync(name, ["--version"], { env, encoding: "utf8" }).trim();
  await step(`${name}: its commands are jobs (${version})`, () => check(client));
}
