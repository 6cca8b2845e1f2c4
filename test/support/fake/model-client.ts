/** Sends a transcript to the scripted model as a chat completion, and reads the streamed reply. */
import type { Instance } from "./instance.js";
import type { Message, MessageInfo } from "./store.js";
import type { Tool } from "./tools.js";

interface ModelInput {
  instance: Instance;
  user: MessageInfo;
  system?: string;
  messages: Message[];
  tools: Tool[];
  signal: AbortSignal;
}

export interface ModelReply {
  text?: string;
  call?: { id: string; name: string; args: unknown };
  /** The size of the request, as the model reports it. */
  tokens: number;
}

export async function askModel(input: ModelInput): Promise<ModelReply> {
  const { instance, user, system = "You are a coding agent.", messages, tools, signal } = input;
  const response = await fetch(`${instance.config.provider[user.model.providerID].options.baseURL}/chat/completions`, {
    method: "POST",
    headers: { "x-opencode-session-id": user.sessionID },
    body: JSON.stringify({
      model: user.model.modelID,
      messages: [{ role: "system", content: system }, ...messages.flatMap(toChatMessages)],
      tools: tools.map(({ name, description, parameters }) => ({ function: { name, description, parameters } })),
    }),
    signal,
  });
  const body = await response.text();
  if (!response.ok) throw Object.assign(new Error(JSON.parse(body).error.message), { name: "APIError" });
  const [first, last] = [...body.matchAll(/^data: (\{.*)$/gm)].map(([, chunk]) => JSON.parse(chunk));
  const { content, tool_calls: [called] = [] } = first.choices[0].delta;
  const call = called && { id: called.id, name: called.function.name, args: JSON.parse(called.function.arguments) };
  return { text: content, call, tokens: last.usage.prompt_tokens };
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
