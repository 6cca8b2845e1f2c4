// An OpenCode plugin of your own, with one tool that sends through the mesh.
// Put it where `opencode-peermesh` and `@opencode-ai/plugin` are installed, and add its file:// URL to "plugin" in opencode.json.
import { randomUUID } from "node:crypto";
import { tool } from "@opencode-ai/plugin";
import { join } from "opencode-peermesh/client";

async function server() {
  let joining;
  const peer = () => {
    // Two live peers cannot share a name, and every OpenCode that you start loads this plugin.
    joining ??= join({ name: `notify-${randomUUID().slice(0, 8)}` }).catch((error) => {
      joining = undefined;
      throw error;
    });
    return joining;
  };

  return {
    tool: {
      notify: tool({
        description: "Leave a note for a peer without starting a turn there.",
        args: { to: tool.schema.string().describe("The peer's name"), text: tool.schema.string() },
        async execute({ to, text }) {
          const me = await peer();
          const { status, detail } = await me.send(to, text, { wake: false });
          return detail ? `${status}: ${detail}` : status;
        },
      }),
    },
    async dispose() {
      await (await joining)?.close();
    },
  };
}

export default { id: "notify", server };
