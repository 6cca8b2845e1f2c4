/** Asks Codex which hooks it would run. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { z } from "zod";
import { decodeJson } from "../../../api/tool.js";
import { ignore } from "../../../util/errors.js";

const ANSWER_MS = 30_000;

const reply = z.object({ id: z.number(), method: z.undefined().optional(), result: z.unknown().optional() });
const listing = z.object({
  hooks: z.array(z.object({ key: z.string(), trustStatus: z.string() })),
  warnings: z.array(z.string()).catch([]),
});

/** Undefined if Codex gives no answer that we understand. No session starts, so no hook or MCP server runs. */
export async function listCodexHooks(
  program: string,
  cwd: string,
  flags: string[] = [],
  signal?: AbortSignal,
): Promise<z.infer<typeof listing> | undefined> {
  const child = spawn(program, ["app-server", ...flags], {
    cwd,
    signal,
    stdio: ["pipe", "pipe", "ignore"],
    timeout: ANSWER_MS,
  });
  const lines = createInterface(child.stdout);
  const giveUp = setTimeout(() => lines.close(), ANSWER_MS);
  child.on("error", () => lines.close());
  child.stdin.on("error", ignore("it has ended, and so has its output"));
  const send = (message: object): boolean => child.stdin.write(`${JSON.stringify(message)}\n`);
  try {
    send({ id: 1, method: "initialize", params: { clientInfo: { name: "peermesh", version: "1" } } });
    for await (const line of lines) {
      const { id, result } = reply.safeParse(decodeJson(line)).data ?? {};
      if (id === 2) return z.object({ data: z.array(listing) }).safeParse(result).data?.data[0];
      if (id !== 1) continue;
      send({ method: "initialized" });
      send({ id: 2, method: "hooks/list", params: { cwds: [cwd] } });
    }
    return undefined;
  } finally {
    clearTimeout(giveUp);
    child.stdin.end();
    child.stdout.destroy();
    child.kill();
  }
}
