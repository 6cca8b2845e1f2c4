import { z } from "zod";
import { lazy } from "../../../util/lazy.js";
import { type StatusPort, spending } from "../status/port.js";
import { joinText } from "./conversations.js";
import { type Client, readSession, unwrap } from "./transcript.js";

/** How many of the newest messages to search for an answer. The second try is for a long run of tool calls. */
const PAGES = [10, 500];

const undo = lazy(() => z.object({ messageID: z.string() }));

export function createStatusPort(client: Client): StatusPort {
  const { session } = client;
  return {
    readSpending: async (id) => spending.optional().parse(await unwrap(session.get({ path: { id } }))),
    listChildren: async (id) => z.array(spending).parse((await unwrap(session.children({ path: { id } }))) ?? []),
    async readAnswer(id) {
      const undone = undo.safeParse((await readSession(client, id))?.revert).data?.messageID;
      for (const limit of PAGES) {
        const messages = (await unwrap(session.messages({ path: { id }, query: { limit } }))) ?? [];
        const end = undone ? messages.findIndex(({ info }) => info.id === undone) : messages.length;
        const answer = messages
          .slice(0, Math.max(end, 0))
          .map(({ info, parts }) => (info.role === "assistant" && !info.summary ? joinText(parts).trim() : ""))
          .findLast(Boolean);
        if (answer || messages.length < limit) return answer;
      }
      return undefined;
    },
  };
}
