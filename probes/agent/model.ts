// A stand-in for the Messages API on the loopback. Its model does what a script tells it to.
import { EventEmitter, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { text as readText } from "node:stream/consumers";

import { z } from "zod";

import type { Outcome } from "./day.js";

const Block = z.looseObject({
  tool_use_id: z.string().optional(),
  is_error: z.boolean().optional(),
  content: z.union([z.string(), z.array(z.looseObject({ text: z.string().optional() }))]).nullish(),
});
const Request = z.object({
  model: z.string(),
  tools: z.array(z.object({ name: z.string() })).default([]),
  messages: z.array(z.object({ content: z.union([z.string(), z.array(Block)]) })),
});

interface Turn {
  request: z.infer<typeof Request>;
  response: ServerResponse;
}

/** Streams one message: a use of `tool`, or without one the end of the turn. */
function answer({ request, response }: Turn, tool?: { id: string; name: string; input: object }) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const id = `msg_${tool?.id ?? "last"}`;
  const message = { id, type: "message", role: "assistant", model: request.model, content: [] };
  const block = tool ? { type: "tool_use", ...tool, input: {} } : { type: "text", text: "" };
  const delta = tool
    ? { type: "input_json_delta", partial_json: JSON.stringify(tool.input) }
    : { type: "text_delta", text: "Done." };

  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of [
    { type: "message_start", message: { ...message, usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ]) {
    response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

export class Model {
  static readonly port = 8900;
  private readonly arrivals = new EventEmitter();
  private waiting: Turn | undefined;
  private uses = 0;

  private readonly server = createServer((request, response) => {
    void readText(request).then((body) => {
      if (request.url?.split("?")[0] !== "/v1/messages") {
        response.writeHead(404).end();
        return;
      }
      const turn = { request: Request.parse(JSON.parse(body)), response };
      // Requests with no tools are Claude Code's own, for a title or a summary.
      if (turn.request.tools.length === 0) {
        answer(turn);
        return;
      }
      this.waiting = turn;
      this.arrivals.emit("turn");
    });
  }).listen(Model.port, "127.0.0.1");

  private async turn(): Promise<Turn> {
    while (!this.waiting) {
      await once(this.arrivals, "turn", { signal: AbortSignal.timeout(180_000) });
    }
    return this.waiting;
  }

  private async reply(tool?: Parameters<typeof answer>[1]): Promise<void> {
    const turn = await this.turn();
    this.waiting = undefined;
    answer(turn, tool);
  }

  /** The conversation so far. */
  async messages(): Promise<string> {
    return JSON.stringify((await this.turn()).request.messages);
  }

  /** Asks for a tool, and gives what Claude Code sends back. */
  async use(name: string, input: object): Promise<Outcome> {
    const id = `toolu_${String(++this.uses)}`;
    await this.reply({ id, name, input });
    const result = (await this.turn()).request.messages
      .flatMap(({ content }) => (typeof content === "string" ? [] : content))
      .find((block) => block.tool_use_id === id);
    const content = result?.content ?? "";
    const text = typeof content === "string" ? content : content.map((part) => part.text).join("");
    return { ok: result !== undefined && !result.is_error, text };
  }

  /** Ends the turn, and any that a background task's notice starts later. */
  async finish(): Promise<void> {
    await this.reply();
    this.arrivals.on("turn", () => void this.reply());
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }
}
