/** The sockets on which one run of a CLI reaches us. Only that run is told where they are. */
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ignore } from "../../util/errors.js";
import { resolveOwnFile } from "../../util/own-package.js";
import { quoteWord } from "../../util/shell/quote.js";
import { createChannelFolder, HOOK_SOCKET } from "./channel-folder.js";
import { HOOK_SECONDS, type RunSetup } from "./driver.js";

const RELAY = resolveOwnFile("dist/hosts/agents/relay.js");

interface Handlers {
  /** Takes a hook's event, and gives what it prints. A rejection makes the hook fail. */
  onHook(event: unknown): Promise<string>;
  onServer(socket: Socket): void;
}

export interface Channel extends Pick<RunSetup, "server" | "hook" | "gate"> {
  close(): Promise<void>;
}

function answerHook(socket: Socket, onHook: Handlers["onHook"]): void {
  const answer = async (line: string): Promise<unknown> => socket.end(await onHook(JSON.parse(line)));
  createInterface(socket)
    .on("error", ignore("the hook has gone"))
    .once("line", (line) => void answer(line).catch(() => socket.end()));
}

export async function openChannel(node: string, { onHook, onServer }: Handlers): Promise<Channel> {
  const folder = await createChannelFolder();
  const sockets = new Set<Socket>();
  const listen = (name: string, accept: (socket: Socket) => void) =>
    createServer((socket) => {
      sockets.add(socket);
      socket.on("error", ignore("the CLI has gone")).on("close", () => sockets.delete(socket));
      accept(socket);
    }).listen(join(folder, name));
  const servers = [listen(HOOK_SOCKET, (socket) => answerHook(socket, onHook)), listen("mcp", onServer)];
  const close = async (): Promise<void> => {
    for (const server of servers) server.close();
    for (const socket of sockets) socket.destroy();
    await rm(folder, { recursive: true, force: true }).catch(ignore("it is in the temporary directory"));
  };
  for (const server of servers) server.on("error", ignore("a hook that cannot connect fails, and says so"));
  await Promise.all(servers.map((server) => once(server, "listening"))).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  const words = [node, RELAY, join(folder, HOOK_SOCKET), `${(HOOK_SECONDS * 1000) / 2}`];
  const hook = words.map((word) => quoteWord(word)).join(" ");
  return { server: { command: node, args: [RELAY, join(folder, "mcp")] }, hook, gate: `${hook} || exit 2`, close };
}
