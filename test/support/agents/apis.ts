/** The three makers' model APIs, as far as a scripted model needs them. */
import type { Cli } from "./programs.js";

export interface Item {
  kind: "user" | "system" | "assistant" | "call" | "result";
  text: string;
}

export interface OfferedTool {
  name: string;
  type?: string;
  namespace?: string;
}

export interface Answer {
  id: number;
  model: string;
  isStreamed: boolean;
  text: string;
  tool?: OfferedTool;
  args?: Record<string, unknown>;
}

interface Api {
  path: RegExp;
  listTools(body): OfferedTool[];
  listItems(body): Item[];
  format(answer: Answer): string;
}

/** What every answer costs. */
export const TOKENS = { input: 11, output: 7 };

function toText(value): string {
  if (Array.isArray(value)) return value.map(toText).join("\n");
  return typeof value === "string" ? value : (value?.text ?? "");
}

const toEvents = (events: { type: string; [field: string]: unknown }[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");

const anthropic: Api = {
  path: /\/v1\/messages(\?|$)/,
  listTools: (body) => body.tools ?? [],
  listItems: (body) =>
    body.messages.flatMap(({ role, content }) =>
      [content].flat().map((part) => {
        if (part.type === "tool_use") return { kind: "call", text: part.name };
        if (part.type === "tool_result") return { kind: "result", text: toText(part.content) };
        return { kind: role, text: toText(part) };
      }),
    ),
  format({ id, model, text, tool, args }) {
    const usage = { input_tokens: TOKENS.input, output_tokens: 0 };
    const block = tool
      ? { type: "tool_use", id: `toolu_${id}`, name: tool.name, input: {} }
      : { type: "text", text: "" };
    const delta = tool
      ? { type: "input_json_delta", partial_json: JSON.stringify(args) }
      : { type: "text_delta", text };
    return toEvents([
      {
        type: "message_start",
        message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: tool ? "tool_use" : "end_turn" },
        usage: { output_tokens: TOKENS.output },
      },
      { type: "message_stop" },
    ]);
  },
};

function toOutputItem({ id, text, tool, args }: Answer) {
  if (!tool) return { type: "message", role: "assistant", id: `msg_${id}`, content: [{ type: "output_text", text }] };
  const call_id = `call_${id}`;
  if (tool.type === "tool_search") return { type: "tool_search_call", call_id, execution: "client", arguments: args };
  const call = { call_id, name: tool.name, namespace: tool.namespace };
  if (tool.type === "custom") return { type: "custom_tool_call", ...call, input: args.input };
  return { type: "function_call", ...call, arguments: JSON.stringify(args) };
}

const openai: Api = {
  path: /\/responses$/,
  listTools: (body) =>
    [body, ...body.input]
      .flatMap((holder) => holder.tools ?? [])
      .flatMap((tool) => tool.tools?.map((one) => ({ ...one, namespace: tool.name })) ?? { name: tool.type, ...tool }),
  listItems: (body) =>
    body.input.map((item) => {
      if (/_call$/.test(item.type)) return { kind: "call", text: item.name ?? item.type };
      if (/_output$/.test(item.type)) return { kind: "result", text: toText(item.output) };
      return { kind: item.role === "developer" ? "system" : item.role, text: toText(item.content) };
    }),
  format(answer) {
    const id = `resp_${answer.id}`;
    const { input, output } = TOKENS;
    const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output };
    return toEvents([
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item: toOutputItem(answer) },
      { type: "response.completed", response: { id, usage } },
    ]);
  },
};

const google: Api = {
  path: /:(streamG|g)enerateContent/,
  listTools: (body) => (body.tools ?? []).flatMap((group) => group.functionDeclarations ?? []),
  listItems: (body) =>
    body.contents.flatMap(({ role, parts }) =>
      parts.map((part) => {
        if (part.functionCall) return { kind: "call", text: part.functionCall.name };
        if (part.functionResponse)
          return { kind: "result", text: toText(Object.values(part.functionResponse.response)) };
        return { kind: role === "model" ? "assistant" : role, text: toText(part) };
      }),
    ),
  format({ isStreamed, text, tool, args }) {
    const { input, output } = TOKENS;
    const parts = [tool ? { functionCall: { name: tool.name, args } } : { text }];
    const json = JSON.stringify({
      candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }],
      usageMetadata: { promptTokenCount: input, candidatesTokenCount: output, totalTokenCount: input + output },
    });
    return isStreamed ? `data: ${json}\n\n` : json;
  },
};

export const APIS: Record<Cli, Api> = { claude: anthropic, codex: openai, gemini: google };
