import { z } from "zod";
import type { Conversations } from "../../../sessions/conversations.js";
import { type Choice, type Client, readSession, unwrap } from "./transcript.js";

const DEFAULT_TITLE = /^New session( - \d{4}-\S+Z)?$/;

export function joinText(parts: { type: string; text?: string; synthetic?: boolean; ignored?: boolean }[]): string {
  return parts
    .flatMap((part) => (part.type === "text" && !part.synthetic && !part.ignored ? part.text : []))
    .join("\n");
}

export function createConversations(
  client: Client,
  toChoice: (sessionId: string) => Promise<Choice>,
  tell: Conversations["tell"],
): Conversations {
  const { session } = client;
  return {
    tell,
    async read(id) {
      const messages = (await unwrap(session.messages({ path: { id }, query: { limit: 50 } }))) ?? [];
      const undone = z.object({ messageID: z.string() }).safeParse((await readSession(client, id))?.revert).data;
      const end = messages.findIndex(({ info }) => info.id === undone?.messageID);
      const kept = undone ? messages.slice(0, Math.max(end, 0)) : messages;
      return kept.map(({ info, parts }) => ({ role: info.role, text: joinText(parts) }));
    },
    async suggestTitle(id, title) {
      const current = (await readSession(client, id))?.title;
      if (DEFAULT_TITLE.test(current ?? "")) await unwrap(session.update({ path: { id }, body: { title } }));
    },
    async createChild(parentID, title) {
      const created = await unwrap(session.create({ body: { parentID, title } }));
      if (!created) throw new Error("this session no longer exists.");
      return created.id;
    },
    async ask(id, text, parentId, agent) {
      const body = { ...(await toChoice(parentId)), agent: agent.name, parts: [{ type: "text" as const, text }] };
      const answer = await unwrap(session.prompt({ path: { id }, body }));
      if (!answer) throw new Error(`the ${agent.role}'s session was deleted`);
      const { error, finish } = answer.info;
      if (error) throw new Error(`the ${agent.role} failed: ${error.data.message ?? error.name}`);
      if (finish === "length" || finish === "tool-calls") throw new Error(`the ${agent.role}'s answer broke off`);
      return joinText(answer.parts);
    },
    stop: (id) => unwrap(session.abort({ path: { id } })),
    prompt: async (id, text) =>
      unwrap(session.promptAsync({ path: { id }, body: { ...(await toChoice(id)), parts: [{ type: "text", text }] } })),
  };
}
