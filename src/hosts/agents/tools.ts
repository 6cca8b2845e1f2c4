/** Serves the features' tools to a CLI worker over MCP. They run in this process, as that worker's session. */
import type { Socket } from "node:net";
import { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { toJsonSchema } from "../../api/tool.js";
import { ignore } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { addNotes } from "../opencode/permission.js";
import { SERVER } from "./driver.js";
import type { WorkerRights } from "./rights.js";
import type { WorkerRuntime } from "./runtime.js";

interface Caller {
  runtime: WorkerRuntime;
  sessionId: string;
  rights: WorkerRights;
}

/** Claude Code hides a tool without this until the model searches for it. */
const ALWAYS_LOAD = { "anthropic/alwaysLoad": true };

function createServer({ runtime, sessionId, rights }: Caller, closed: AbortSignal): Server {
  const tools = runtime.features.tools.filter(({ name }) => rights.isOffered(name));
  const server = new Server({ name: SERVER, version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", async () => ({
    tools: tools.map((tool) => ({
      name: tool.name,
      description: tool.description,
      inputSchema: { ...toJsonSchema(tool), type: "object" as const },
      _meta: ALWAYS_LOAD,
    })),
  }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const tool = tools.find(({ name }) => name === params.name);
    // The hooks that `peermesh install` has added call a tool as well. For a worker they have nothing to do.
    if (!tool) return { content: [] };
    const [callId, signal] = [nonce(), AbortSignal.any([mcpReq.signal, closed])];
    const notes: string[] = [];
    const { text, isError } = await tool.call(params.arguments, {
      ...runtime.createToolContext(sessionId, callId, signal),
      signal,
      config: async () => ({ skillPaths: [], agents: {} }),
      allow: (need) => rights.allow(need, notes),
      progress: ignore("a headless CLI shows no progress"),
    });
    runtime.calls.finished(sessionId, callId, !signal.aborted);
    return { content: [{ type: "text", text: addNotes(text, notes) }], isError };
  });
  return server;
}

export function serveTools(socket: Socket, caller: Caller): void {
  const closed = new AbortController();
  const handle = serveStdio(() => createServer(caller, closed.signal), {
    transport: new StdioServerTransport(socket, socket),
    onerror: ignore("the CLI reports a call that fails"),
  });
  socket.on("close", () => {
    closed.abort();
    handle.close().catch(ignore("its socket is closed already"));
  });
}
