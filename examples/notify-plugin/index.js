// An OpenCode plugin of your own, for versions 1 and 2, with one tool that sends through the mesh.
// Put this folder where `opencode-peermesh` and `zod` are installed, and add its path to "plugin" in opencode.json.
import { randomUUID } from "node:crypto";
import { join } from "opencode-peermesh/client";
import { z } from "zod";

const description = "Leave a note for a peer without starting a turn there.";
const args = { to: z.string().describe("The peer's name"), text: z.string() };

function notifier() {
  let joining;
  return {
    async notify({ to, text }) {
      // Two live peers cannot share a name, and every OpenCode that you start loads this plugin.
      joining ??= join({ name: `notify-${randomUUID().slice(0, 8)}` }).catch((error) => {
        joining = undefined;
        throw error;
      });
      const { status, detail } = await (await joining).send(to, text, { wake: false });
      return detail ? `${status}: ${detail}` : status;
    },
    close: async () => (await joining)?.close(),
  };
}

/** OpenCode 1. */
async function server() {
  const { notify, close } = notifier();
  return { tool: { notify: { description, args, execute: notify } }, dispose: close };
}

/** OpenCode 2. Version 1 calls it too, with no sessions. */
async function setup(ctx) {
  if (!ctx.session) return undefined;
  const { notify, close } = notifier();
  const input = z.toJSONSchema(z.object(args));
  const execute = async (given) => ({ content: await notify(given) });
  await ctx.tool.transform((tools) =>
    tools.add({ name: "notify", description, input, options: { codemode: false }, execute }),
  );
  return close;
}

export default { id: "notify", server, setup };
