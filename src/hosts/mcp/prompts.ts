import { ProtocolError, ProtocolErrorCode, type Server } from "@modelcontextprotocol/server";
import { type Caller, type Command, runCommand } from "../../api/command.js";

/** Offers commands as MCP prompts, which clients show as slash commands. */
export function offerPrompts(server: Server, commands: readonly Command[], join: () => Promise<Caller["me"]>): void {
  server.setRequestHandler("prompts/list", async () => ({
    prompts: commands.map(({ name, description }) => ({ name, description, arguments: [{ name: "words" }] })),
  }));
  server.setRequestHandler("prompts/get", async ({ params }) => {
    const command = commands.find(({ name }) => name === params.name);
    if (!command) throw new ProtocolError(ProtocolErrorCode.InvalidParams, "there is no such prompt. List them again.");
    const me = await join();
    const context = { sessionId: me.id, caller: async () => ({ me, problems: [] }) };
    const { text } = await runCommand(command, params.arguments?.words ?? "", context);
    return { messages: [{ role: "user", content: { type: "text", text } }] };
  });
}
