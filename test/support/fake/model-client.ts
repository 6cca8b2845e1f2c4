/** Sends a transcript to the scripted model as a chat completion, and reads the streamed reply. */
import { setTimeout } from "node:timers/promises";
import type { Instance } from "./instance.js";
import type { Message, MessageInfo, Tokens } from "./store.js";
import type { Tool } from "./tools.js";

interface ModelInput {
  instance: Instance;
  user: MessageInfo;
  system?: string;
  messages: Message[];
  tools: Tool[];
  signal: AbortSignal;
  /** Gets the text as it streams. */
  onText(delta: string): void;
}

export interface ModelReply {
  text?: string;
  call?: { id: string; name: string; args: unknown };
  finish: string;
  tokens: Tokens;
  cost: number;
}

/** Waits and tries again for as long as the provider answers 429. */
export async function askModel(input: ModelInput): Promise<ModelReply> {
  const { instance, user, signal } = input;
  const setStatus = (status: object) => instance.emit("session.status", { sessionID: user.sessionID, status });
  for (let attempt = 1; ; attempt++) {
    const response = await post(input);
    if (response.ok) return readReply(response, input);
    const { message, code } = (await response.json()).error;
    const name = code === "context_length_exceeded" ? "ContextOverflowError" : "APIError";
    if (response.status !== 429) throw Object.assign(new Error(message), { name });
    const waitMs = Number(response.headers.get("retry-after") ?? 2) * 1000;
    setStatus({ type: "retry", attempt, message, next: Date.now() + waitMs });
    await setTimeout(waitMs, undefined, { signal }).catch(() => {
      throw new RetryAborted();
    });
    setStatus({ type: "busy" });
  }
}

/** Esc during the wait for a retry. */
export class RetryAborted extends Error {}

function post(input: ModelInput) {
  const { instance, user, system = "You are a coding agent.", messages, tools, signal } = input;
  return fetch(`${instance.config.provider[user.model.providerID].options.baseURL}/chat/completions`, {
    method: "POST",
    headers: { "x-opencode-session-id": user.sessionID },
    body: JSON.stringify({
      model: user.model.modelID,
      messages: [{ role: "system", content: system }, ...messages.flatMap(toChatMessages)],
      tools: tools.map(({ name, description, parameters }) => ({ function: { name, description, parameters } })),
    }),
    signal,
  });
}

async function readReply(response: Response, { instance, user, onText }: ModelInput): Promise<ModelReply> {
  let body = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    body += chunk;
    for (const [, text] of chunk.matchAll(/"content":(".*")\}/g)) onText(JSON.parse(text));
  }
  const [first, last] = [...body.matchAll(/^data: (\{.*)$/gm)].map(([, chunk]) => JSON.parse(chunk));
  const { content, tool_calls: [called] = [] } = first.choices[0].delta;
  const call = called && { id: called.id, name: called.function.name, args: JSON.parse(called.function.arguments) };
  const { usage } = last;
  const [read, reasoning] = [
    usage?.prompt_tokens_details.cached_tokens ?? 0,
    usage?.completion_tokens_details.reasoning_tokens ?? 0,
  ];
  const [input, written] = [(usage?.prompt_tokens ?? 0) - read, usage?.completion_tokens ?? 0];
  const price = instance.config.provider[user.model.providerID].models[user.model.modelID]?.cost;
  return {
    text: content,
    call,
    finish: last.choices[0].finish_reason.replace("_", "-"),
    tokens: { input, output: written - reasoning, reasoning, cache: { read, write: 0 } },
    cost: price ? (input * price.input + written * price.output) / 1e6 : 0,
  };
}

/** A message with nothing for the model is left out. */
function toChatMessages({ info: { role }, parts }: Message): object[] {
  const content = parts.flatMap(({ type, text, ignored }) => {
    if (type === "compaction") return { text: "What did we do so far?" };
    return type === "text" && !ignored ? { text } : [];
  });
  const calls = parts.filter(({ type }) => type === "tool");
  if (content.length + calls.length === 0) return [];
  return [
    { role, content, tool_calls: calls.map(({ tool }) => ({ function: { name: tool } })) },
    ...calls.map(({ state }) => ({ role: "tool", content: state.output ?? state.error })),
  ];
}
