/** A plugin for OpenCode 1 that appends what the host tells it to `file`, one JSON value a line. */
import { appendFileSync } from "node:fs";
import { z } from "zod";

async function server(_, { file }) {
  const record = (type, data) => appendFileSync(file, `${JSON.stringify({ type, ...data })}\n`);
  return {
    tool: {
      echo: {
        description: "Returns its arguments and its context",
        args: { count: z.number().default(1) },
        async execute(args, { sessionID, agent, directory, worktree, ask }) {
          await ask({ permission: "unheard-of", patterns: ["*"], always: [], metadata: {} });
          return JSON.stringify({ args, sessionID, agent, directory, worktree });
        },
      },
    },
    event: async ({ event }) => record(event.type, event.properties),
    async "chat.message"({ sessionID }, { message }) {
      if (message.id.endsWith("_old")) message.time.created = 1;
      record("chat.message", { sessionID });
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      const { sessionID } = messages[0].info;
      record("transform", { sessionID });
      messages[0].parts.push({ type: "text", text: "<added to the request>" });
    },
    async "experimental.session.compacting"({ sessionID }, { context }) {
      record("compacting", { sessionID });
      context.push("<added to the summary>");
    },
    async "tool.execute.before"({ sessionID }, { args }) {
      record("tool.before", { sessionID });
      if (args.filePath === "blocked.txt") throw new Error("<blocked>");
    },
    "tool.execute.after": async ({ sessionID }, { metadata }) =>
      record("tool.after", { sessionID, exit: metadata?.exit }),
    dispose: async () => record("dispose"),
  };
}

export default { id: "recording", server };
