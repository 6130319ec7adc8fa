// Drives `agent-sandbox mcp` with both major versions of the official SDK's client. Each checks
// every result against the output schema that the server has listed.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import * as firstStdio from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

import { type Agent, eventually, failed, grants, program, running, step } from "./day.js";
import { succeeded, variable, workDay } from "./day.js";

interface Options {
  signal?: AbortSignal;
  onprogress?: (progress: { message?: string }) => void;
}

interface Connection {
  pid: number | null;
  description: string | undefined;
  call(name: string, input: Record<string, unknown>, options?: Options): Promise<unknown>;
  close(): Promise<void>;
}

const Result = z.object({
  content: z.tuple([z.object({ text: z.string() })]),
  structuredContent: z.looseObject({ job_id: z.string().optional() }),
});

const identity = { name: "probe", version: "1" };
const server = { command: program, args: ["mcp", "--allow-signing", ...grants] };
const capabilities = { elicitation: {} };

/** The person at the client. */
const user = {
  agrees: false,
  asked: [] as string[],
  answer: (request: { params: { message: string } }) => {
    user.asked.push(request.params.message);
    return user.agrees
      ? { action: "accept" as const, content: { allow: true } }
      : { action: "decline" as const };
  },
};

function makeSigningKey(): void {
  const directory = `${variable("HOME")}/.ssh`;
  const key = `${directory}/id_ed25519`;
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
  writeFileSync(`${directory}/signers`, `* ${readFileSync(`${key}.pub`, "utf8")}`);
  const settings = {
    "gpg.format": "ssh",
    "user.signingKey": key,
    "gpg.ssh.allowedSignersFile": `${directory}/signers`,
  };
  for (const setting of Object.entries(settings)) {
    execFileSync("git", ["config", "--global", ...setting]);
  }
}

async function connectFirst(): Promise<Connection> {
  const client = new FirstClient(identity, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, user.answer);
  const transport = new firstStdio.StdioClientTransport(server);
  await client.connect(transport);
  return {
    pid: transport.pid,
    description: (await client.listTools()).tools[0]?.description,
    call: (name, input, options) => client.callTool({ name, arguments: input }, undefined, options),
    close: () => client.close(),
  };
}

async function connectSecond(revision: string): Promise<Connection> {
  const client = new Client(
    identity,
    revision < "2026"
      ? { capabilities, supportedProtocolVersions: [revision] }
      : { capabilities, versionNegotiation: { mode: "auto" } },
  );
  client.setRequestHandler("elicitation/create", user.answer);
  const transport = new StdioClientTransport(server);
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return {
    pid: transport.pid,
    description: (await client.listTools()).tools[0]?.description,
    call: (name, input, options) => client.callTool({ name, arguments: input }, options),
    close: () => client.close(),
  };
}

async function use(connection: Connection, ...call: Parameters<Connection["call"]>) {
  const { content, structuredContent } = Result.parse(await connection.call(...call));
  return { text: content[0].text, fields: structuredContent };
}

function agentOf(connection: Connection): Agent {
  return {
    async run(command) {
      const { text, fields } = await use(connection, "run_command", { command });
      return { ok: fields.exit_code === 0, text };
    },
    async write(path, stdin) {
      await use(connection, "run_command", { command: `cat >${path}`, stdin });
    },
    async leave(command) {
      return z.string().parse((await use(connection, "run_command", { command })).fields.job_id);
    },
    read: async (job_id) => (await use(connection, "read_job", { job_id })).text,
    async stop(job_id) {
      await use(connection, "stop_job", { job_id });
    },
  };
}

async function checkTools(connection: Connection): Promise<void> {
  const run = (command: string, more = {}, options?: Options) =>
    use(connection, "run_command", { command, ...more }, options);

  assert.match(connection.description ?? "", /git\.example\.com/);
  await step("binary output, a terminal's input, and the list of jobs", async () => {
    assert.equal((await run("head -c 100000 /dev/urandom")).fields.exit_code, 0);
    const { job_id } = (await run("read x; echo $((x * 7))", { background: true, tty: true }))
      .fields;
    await use(connection, "write_job", { job_id, input: "6\n" });
    assert.match((await use(connection, "read_job", { job_id, until_exit: true })).text, /42/);
    assert.match((await use(connection, "list_jobs", {})).text, /read x/);
  });
  await step("progress, a second call meanwhile, and cancellation", async () => {
    const abort = new AbortController();
    const messages: unknown[] = [];
    const onprogress = ({ message }: { message?: string }) => messages.push(message);
    const slow = run("echo waiting; sleep 301", {}, { signal: abort.signal, onprogress });
    await eventually("progress", () => messages.includes("waiting"));
    assert.equal((await run("echo quick")).fields.stdout, "quick\n");
    abort.abort();
    await assert.rejects(slow);
    await eventually("the cancelled job's end", () => !running("sleep 301"));
  });
}

/** Where the revision has no elicitation, the user types the command that the model is given. */
async function obtain(connection: Connection, elicits: boolean, wish: Record<string, unknown>) {
  user.agrees = true;
  user.asked = [];
  const { fields } = await use(connection, "request_access", wish);
  assert.equal(fields.granted, elicits);
  assert.equal(user.asked.length, Number(elicits));
  if (!elicits) {
    const line = z.string().parse(fields.command).replace("agent-sandbox", '"$AS"');
    execFileSync("sh", ["-c", line]);
  }
  return user.asked.join();
}

async function checkGrants(connection: Connection, elicits: boolean): Promise<void> {
  const agent = agentOf(connection);

  await step("a denied host, a request and a grant", async () => {
    const fetch = "curl -fsS other.example.com:8080/greet";
    const wish = { allow_domain: "other.example.com", reason: "it has the package" };
    failed(await agent.run(fetch), /agent-sandbox grant --allow-domain other\.example\.com/);
    user.agrees = false;
    assert.equal((await use(connection, "request_access", wish)).fields.granted, false);
    failed(await agent.run(fetch), /refused/);
    const question = await obtain(connection, elicits, wish);
    assert(!elicits || (question.includes("--allow-domain other.") && question.includes(fetch)));
    succeeded(await agent.run(fetch), /dist-tags/);
  });
  await step("a development server is opened to the host while it runs", async () => {
    const source = `require("http").createServer((_, reply) => reply.end("up")).listen(5173)`;
    const words = ["-s", "--max-time", "20", "http://localhost:5173"];
    const page = () => spawnSync("curl", words, { encoding: "utf8" }).stdout;
    const job = await agent.leave(`node -e '${source}' &`);
    const note = "agent-sandbox grant --open-port 5173";
    await eventually("the note", async () => (await agent.read(job)).includes(note));
    assert((await use(connection, "list_jobs", {})).text.includes(note));
    assert.equal(page(), "");
    await obtain(connection, elicits, { open_port: 5173 });
    assert.equal(page(), "up");
    await agent.stop(job);
  });
  await step("a signed commit, by a key that is out of reach", async () => {
    succeeded(await agent.run("git commit -S --allow-empty -m signed"));
    execFileSync("git", ["verify-commit", "HEAD"], { stdio: "pipe" });
    failed(await agent.run("cat ~/.ssh/id_ed25519"), /protected/);
  });
  await step("an undo", async () => {
    await agent.write("notes.txt", "untracked\n");
    const { fields } = await use(connection, "run_command", { command: "rm notes.txt server.js" });
    assert(!existsSync("notes.txt"));
    await use(connection, "undo_changes", { history_id: fields.history_id });
    assert.equal(readFileSync("notes.txt", "utf8"), "untracked\n");
    assert(existsSync("server.js"));
  });
}

async function checkMemory(connection: Connection): Promise<void> {
  const command = "yes | head -c 1G";
  const { fields } = await use(connection, "run_command", { command, timeout_seconds: 600 });
  const kept = Buffer.byteLength(z.string().parse(fields.stdout).replace(/\n\[\.\.\..*\n/, ""));
  assert.equal(kept + z.number().parse(fields.stdout_dropped_bytes), 2 ** 30);
  const status = readFileSync(`/proc/${String(connection.pid)}/status`, "utf8");
  const peak = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
  console.log(`the server's peak memory after 1 GiB of output: ${peak.toFixed(1)} MiB`);
  assert(peak < 32);
}

async function session(title: string, connection: Connection, whole: boolean, elicits = true) {
  console.log(title);
  await checkTools(connection);
  if (whole) {
    await workDay(agentOf(connection), title);
    await checkMemory(connection);
  }
  await checkGrants(connection, elicits);
  await step("every job ends with the server", async () => {
    await agentOf(connection).leave("setsid sleep 302 &");
    await eventually("the job's start", () => running("sleep 302"));
    await connection.close();
    assert(!running("sleep 302"));
  });
}

makeSigningKey();
await session("SDK 1", await connectFirst(), true);
for (const revision of ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]) {
  const connection = await connectSecond(revision);
  await session(`SDK 2, revision ${revision}`, connection, revision > "2026", revision > "2025-06");
}
