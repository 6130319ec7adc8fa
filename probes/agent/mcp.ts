// Drives `agent-sandbox mcp` with both major versions of the official SDK's client. Each checks
// every result against the output schema that the server has listed.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import * as firstStdio from "@modelcontextprotocol/sdk/client/stdio.js";
import { z } from "zod";

import { type Agent, eventually, grants, program, running, step, workDay } from "./day.js";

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
const server = { command: program, args: ["mcp", ...grants] };

async function connectFirst(): Promise<Connection> {
  const client = new FirstClient(identity);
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
      ? { supportedProtocolVersions: [revision] }
      : { versionNegotiation: { mode: "auto" } },
  );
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

async function session(title: string, connection: Connection, whole: boolean): Promise<void> {
  console.log(title);
  await checkTools(connection);
  if (whole) {
    await workDay(agentOf(connection), title);
    await checkMemory(connection);
  }
  await step("every job ends with the server", async () => {
    await agentOf(connection).leave("setsid sleep 302 &");
    await eventually("the job's start", () => running("sleep 302"));
    await connection.close();
    assert(!running("sleep 302"));
  });
}

await session("SDK 1", await connectFirst(), true);
for (const revision of ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]) {
  await session(`SDK 2, revision ${revision}`, await connectSecond(revision), revision > "2026");
}
