/**
 * A scripted model: streaming chat completions on loopback.
 *
 * With no rule in force it obeys the prompt. Each line `CALL <tool> <json>` of the latest user message that has such
 * lines is one step of the turn; after the last step, or with no such line, it answers "ok".
 */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { until } from "./scratch.js";

export interface ModelMessage {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  /** The names of the tools that an assistant message called. */
  calls: string[];
}

export interface ModelRequest {
  session: string;
  model: string;
  messages: ModelMessage[];
  tools: { name: string; description: string; parameters: Record<string, unknown> }[];
  /** Every user message, joined. */
  userText: string;
  /** What the model has not responded to yet: the user and tool messages after its own last one, joined. */
  news: string;
  /** The host asks for a summary of the conversation. */
  isSummary: boolean;
}

/** `cached` is part of `input`, and `reasoning` of `output`. */
export type Tokens = { input: number; output: number; cached?: number; reasoning?: number };

/** With `tokens: null` the provider reports no usage. "hang" streams the text word by word, and never ends. */
type Answer = ({ text: string; finish?: "length" | "hang" } | { tool: string; args: unknown }) & {
  tokens?: Tokens | null;
};
type Refusal = { status: number; message?: string; code?: string; retryAfterSeconds?: number };
export type Reply = Answer | Refusal;

const OVERFLOW: Refusal = {
  status: 400,
  code: "context_length_exceeded",
  message: "This model's maximum context length is 1000 tokens.",
};

/** Dollars for a million tokens of the model "other". The model "main" has no price. */
export const PRICES = { input: 3, output: 15 };

/** Returns nothing to leave the request to older rules, and then to the prompt's script. */
export type Rule = (request: ModelRequest) => Reply | undefined | Promise<Reply | undefined>;

export interface Gate {
  /** Resolves once a request is being held. */
  reached(): Promise<ModelRequest>;
  open(): void;
}

/** The prompt line that makes the model call a tool. */
export const call = (tool: string, args: unknown = {}) => `CALL ${tool} ${JSON.stringify(args)}`;

export class Model {
  /** The requests of turns, in order of arrival. */
  readonly requests: ModelRequest[] = [];
  /** The requests that offer no tools: the host asks for a session's title that way. */
  readonly titleRequests: ModelRequest[] = [];
  readonly #rules = new Set<Rule>();
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => fail(response, { status: 400, message: String(error) }));
  });
  readonly #filling = new Set<string>();
  readonly #overflowing = new Set<string>();
  #calls = 0;

  static async start() {
    const model = new Model();
    // Closing an idle connection could cross a request on it, which would then fail or be repeated.
    model.#server.keepAliveTimeout = 0;
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url() {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  listRequests(session: string) {
    return this.requests.filter((request) => request.session === session);
  }

  listSummaries(session: string) {
    return [...this.titleRequests, ...this.requests].filter((one) => one.session === session && one.isSummary);
  }

  /** The session's next answer reports a full context, so that the host compacts before its next request. */
  fillContext(session: string) {
    this.#filling.add(session);
  }

  /** Refuses the session's requests as too long, also those for a summary, until the returned function is called. */
  overflow(session: string) {
    this.#overflowing.add(session);
    return () => void this.#overflowing.delete(session);
  }

  /** Waits for the session's first request that has `text` in a user message. */
  read(session: string, text: string): Promise<ModelRequest> {
    const find = () => this.listRequests(session).find((request) => request.userText.includes(text));
    return until(find, `the model to read ${JSON.stringify(text)}`, 30_000);
  }

  /** Adds a rule, which goes before all older ones. Returns the function that removes it. */
  rule(rule: Rule) {
    this.#rules.add(rule);
    return () => void this.#rules.delete(rule);
  }

  /** Answers the session's requests with an HTTP error until the returned function is called. */
  fail(session: string, status = 401) {
    return this.rule((request) => (request.session === session ? { status } : undefined));
  }

  /** Holds the session's next request that matches, so that its turn stays open. Once opened, it gets its usual reply. */
  gate(session: string, matches: (request: ModelRequest) => boolean = () => true): Gate {
    let held: ModelRequest | undefined;
    let release = () => {};
    const remove = this.rule((request) => {
      if (request.session !== session || !matches(request)) return undefined;
      remove();
      held = request;
      return new Promise((resolve) => {
        release = () => resolve(undefined);
      });
    });
    return {
      reached: () => until(() => held, "a request to reach the gate", 30_000),
      open() {
        remove();
        release();
      },
    };
  }

  async close() {
    this.#server.close().closeAllConnections();
    await once(this.#server, "close");
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse) {
    const session = incoming.headers["x-opencode-session-id"] ?? incoming.headers["x-session-affinity"];
    const request = parse((await json(incoming)) as WireRequest, String(session));
    const isTitle = request.tools.length === 0;
    (isTitle ? this.titleRequests : this.requests).push(request);
    if (this.#overflowing.has(request.session)) return fail(response, OVERFLOW);
    if (request.isSummary) return stream(response, { content: "## Objective\n- Scripted session" }, "stop");
    const input = !isTitle && this.#filling.delete(request.session) ? 999_000 : 1;
    const reply: Reply = isTitle ? { text: "Scripted session" } : await this.#decide(request);
    if ("status" in reply) return fail(response, reply);
    const { tokens = { input, output: 1 } } = reply;
    if ("text" in reply) return stream(response, { content: reply.text }, reply.finish ?? "stop", tokens);
    const called = { name: reply.tool, arguments: JSON.stringify(reply.args) };
    const toolCall = { index: 0, id: `call_${++this.#calls}`, type: "function", function: called };
    stream(response, { tool_calls: [toolCall] }, "tool_calls", tokens);
  }

  async #decide(request: ModelRequest) {
    for (const rule of [...this.#rules].reverse()) {
      const reply = await rule(request);
      if (reply) return reply;
    }
    return followScript(request.messages);
  }
}

function followScript(messages: ModelMessage[]): Reply {
  const steps = (message?: ModelMessage) =>
    message?.role === "user" ? [...message.text.matchAll(/^CALL (\S+) (.+)$/gm)] : [];
  const at = messages.findLastIndex((message) => steps(message).length > 0);
  const replies = messages.slice(at + 1).filter((message) => message.role === "assistant");
  const finished = replies.some((reply) => reply.calls.length === 0);
  const [, tool, args] = steps(messages[at])[replies.length] ?? [];
  return tool && args && !finished ? { tool, args: JSON.parse(args) } : { text: "ok" };
}

interface WireRequest {
  model: string;
  tools?: { function: ModelRequest["tools"][number] }[];
  messages: {
    role: ModelMessage["role"];
    content?: string | { text?: string }[] | null;
    tool_calls?: { function: { name: string } }[];
  }[];
}

function parse(body: WireRequest, session: string): ModelRequest {
  const messages = body.messages.map(({ role, content, tool_calls = [] }) => ({
    role,
    text: Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : (content ?? ""),
    calls: tool_calls.map((toolCall) => toolCall.function.name),
  }));
  const join = (some: ModelMessage[]) => some.map((message) => message.text).join("\n");
  const unanswered = messages.slice(messages.findLastIndex((message) => message.role === "assistant") + 1);
  return {
    session,
    model: body.model,
    messages,
    tools: (body.tools ?? []).map((tool) => tool.function),
    userText: join(messages.filter((message) => message.role === "user")),
    news: join(unanswered.filter((message) => message.role !== "system")),
    isSummary: messages.at(-1)?.text.includes("## Objective") === true && messages.at(-1).text.includes("<template>"),
  };
}

function stream(
  response: ServerResponse,
  delta: { content?: string; tool_calls?: object[] },
  finish: string,
  tokens: Tokens | null = { input: 1, output: 1 },
) {
  const event = (choice: object, usage?: object) =>
    `data: ${JSON.stringify({ id: "scripted", object: "chat.completion.chunk", choices: [{ index: 0, ...choice }], usage })}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (finish === "hang") {
    for (const content of delta.content.split(/(?= )/))
      response.write(event({ delta: { role: "assistant", content } }));
    return;
  }
  response.write(event({ delta: { role: "assistant", ...delta } }));
  const usage = tokens && {
    prompt_tokens: tokens.input,
    completion_tokens: tokens.output,
    prompt_tokens_details: { cached_tokens: tokens.cached ?? 0 },
    completion_tokens_details: { reasoning_tokens: tokens.reasoning ?? 0 },
  };
  response.write(event({ delta: {}, finish_reason: finish }, usage ?? undefined));
  response.end("data: [DONE]\n\n");
}

function fail(response: ServerResponse, refusal: Refusal) {
  const { status, message = `the scripted model answers ${status}`, code, retryAfterSeconds } = refusal;
  if (retryAfterSeconds !== undefined) response.setHeader("retry-after", retryAfterSeconds);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message, code } }));
}
