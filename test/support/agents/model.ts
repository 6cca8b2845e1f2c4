/**
 * A scripted model for Claude Code, Codex CLI and Gemini CLI. With no rule in force it obeys the conversation: each
 * line `CALL <tool> <json>` of user text is one step, in order. With none left it answers "ok".
 */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { APIS, type Item, type OfferedTool } from "./apis.js";
import { CLIS, type Cli } from "./programs.js";

export interface AgentRequest {
  cli: Cli;
  body: Record<string, unknown>;
  items: Item[];
  tools: OfferedTool[];
  /** Every item, joined. */
  text: string;
}

/** `tool` may leave out the prefix that a CLI gives to an MCP tool. With `status`, the provider refuses. */
export type Step =
  { text: string } | { tool: string; args: Record<string, unknown> } | { status: number; message: string };

/** Returns nothing to leave the request to older rules, and then to the script. The request stays open meanwhile. */
export type AgentRule = (request: AgentRequest) => Step | undefined | Promise<Step | undefined>;

function followScript(items: Item[]): Step {
  const calls = items
    .filter(({ kind }) => kind === "user")
    .flatMap(({ text }) => [...text.matchAll(/^CALL (\S+) (\{.*\})\s*$/gm)]);
  const next = calls[items.filter(({ kind }) => kind === "call").length];
  return next ? { tool: next[1], args: JSON.parse(next[2]) } : { text: "ok" };
}

function resolveStep(step: Exclude<Step, { status: number }>, tools: OfferedTool[]) {
  if ("text" in step) return step;
  const tool = tools.find(({ name }) => name === step.tool) ?? tools.find(({ name }) => name.endsWith(`_${step.tool}`));
  return { tool, args: step.args, text: `no tool ${step.tool}` };
}

export class AgentModel {
  /** The requests that offer tools. Others, such as those for a title, are answered with "ok" and not kept. */
  readonly requests: AgentRequest[] = [];
  readonly #rules: AgentRule[] = [];
  readonly #server = createServer((request, response) => void this.#answer(request, response));
  #answers = 0;

  static async start() {
    const model = new AgentModel();
    // Closing an idle connection could cross a request on it, which would then fail or be repeated.
    model.#server.keepAliveTimeout = 0;
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url() {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Returns a way to drop the rule again. */
  on(rule: AgentRule) {
    this.#rules.unshift(rule);
    return () => void this.#rules.splice(this.#rules.indexOf(rule), 1);
  }

  close() {
    this.#server.closeAllConnections();
    this.#server.close();
  }

  async #decide(request: AgentRequest): Promise<Step> {
    if (request.tools.length === 0) return { text: "ok" };
    this.requests.push(request);
    for (const rule of [...this.#rules]) {
      const step = await rule(request);
      if (step) return step;
    }
    return followScript(request.items);
  }

  async #answer(incoming: IncomingMessage, response: ServerResponse) {
    // A CLI that is killed in mid-request leaves nobody to answer.
    const sent = await readText(incoming).catch(() => undefined);
    const cli = CLIS.find((one) => APIS[one].path.test(incoming.url));
    if (!cli || !sent) return void response.writeHead(404).end("{}");
    const [api, body] = [APIS[cli], JSON.parse(sent)];
    const [items, tools] = [api.listItems(body), api.listTools(body)];
    const step = await this.#decide({ cli, body, items, tools, text: items.map(({ text }) => text).join("\n") });
    if ("status" in step) {
      const error = { type: "invalid_request_error", code: step.status, message: step.message };
      return void response
        .writeHead(step.status, { "content-type": "application/json" })
        .end(JSON.stringify({ error }));
    }
    const isStreamed = cli !== "gemini" || incoming.url.includes("alt=sse");
    response.writeHead(200, { "content-type": isStreamed ? "text/event-stream" : "application/json" });
    response.end(api.format({ id: ++this.#answers, model: body.model, isStreamed, ...resolveStep(step, tools) }));
  }
}
