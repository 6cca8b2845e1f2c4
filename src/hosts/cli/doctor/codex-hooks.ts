/** Whether Codex will run our hooks. Codex itself is asked, because a later release may hash them in another way. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { z } from "zod";
import { decodeJson } from "../../../api/tool.js";
import { ignore } from "../../../util/errors.js";
import { toOneLine } from "../../../util/text.js";
import type { AgentSettings } from "../install/agent-settings.js";
import { formatHookKey, hashHook, readHookState, spellHooksFile } from "../install/codex-trust.js";
import { type ListedHook, readHooks } from "../install/hook-entries.js";
import { broken, type Finding, ok, warning } from "./finding.js";

const ANSWER_MS = 30_000;

const reply = z.object({ id: z.number(), method: z.undefined().optional(), result: z.unknown().optional() });
const listing = z.object({
  hooks: z.array(z.object({ key: z.string(), trustStatus: z.string() })),
  warnings: z.array(z.string()).catch([]),
});

/** Undefined if Codex gives no answer that we understand. No session starts, so no hook or MCP server runs. */
async function askCodex(program: string): Promise<z.infer<typeof listing> | undefined> {
  const child = spawn(program, ["app-server"], { stdio: ["pipe", "pipe", "ignore"], timeout: ANSWER_MS });
  const lines = createInterface(child.stdout);
  const giveUp = setTimeout(() => lines.close(), ANSWER_MS);
  child.on("error", () => lines.close());
  child.stdin.on("error", ignore("it has ended, and so has its output"));
  const send = (message: object): boolean => child.stdin.write(`${JSON.stringify(message)}\n`);
  try {
    send({ id: 1, method: "initialize", params: { clientInfo: { name: "peermesh-doctor", version: "1" } } });
    for await (const line of lines) {
      const { id, result } = reply.safeParse(decodeJson(line)).data ?? {};
      if (id === 2) return z.object({ data: z.array(listing) }).safeParse(result).data?.data[0];
      if (id !== 1) continue;
      send({ method: "initialized" });
      send({ id: 2, method: "hooks/list", params: { cwds: [process.cwd()] } });
    }
    return undefined;
  } finally {
    clearTimeout(giveUp);
    child.stdin.end();
    child.stdout.destroy();
    child.kill();
  }
}

export async function checkCodexTrust(settings: AgentSettings, program: string | undefined): Promise<Finding[]> {
  const { hooksFile, serverFile } = settings.layout;
  const ours = readHooks(settings).filter(({ isOurs }) => isOurs);
  if (ours.length === 0) return [];
  const source = await spellHooksFile(hooksFile);
  const readState = (hook: ListedHook) => readHookState(settings, formatHookKey(source, hook));
  const hasOurHash = (hook: ListedHook): boolean => readState(hook)?.trusted_hash === hashHook(hook);
  const answer = program ? await askCodex(program) : undefined;
  const readStatus = (hook: ListedHook): string | undefined => {
    if (!answer) return hasOurHash(hook) ? "trusted" : "untrusted";
    return answer.hooks.find(({ key }) => key === formatHookKey(source, hook))?.trustStatus;
  };
  const name = (hooks: ListedHook[]): string => hooks.map(({ event }) => event).join(", ");
  const disabled = ours.filter((hook) => readState(hook)?.enabled === false);
  const unloaded = ours.filter((hook) => readStatus(hook) === undefined);
  const untrusted = ours.filter((hook) => !["trusted", "managed", undefined].includes(readStatus(hook)));
  const faults: Finding[] = [];
  if (disabled.length > 0)
    faults.push(
      broken(`${serverFile} turns off our hooks for ${name(disabled)}`, "Turn them on with /hooks in Codex."),
    );
  if (unloaded.length > 0) {
    const cause = answer?.warnings.length ? `: ${toOneLine(answer.warnings.join("; "), 400)}` : "";
    const fix = `Open /hooks in Codex to see why. ${hooksFile} must be plain JSON, with no comments.`;
    faults.push(broken(`Codex does not load our hooks for ${name(unloaded)}${cause}`, fix));
  }
  if (untrusted.length > 0) {
    const fix = untrusted.every(hasOurHash)
      ? "This Codex does not accept the trust that install writes. Trust them with /hooks in Codex."
      : "Run: peermesh install codex";
    faults.push(broken(`Codex does not trust our hooks for ${name(untrusted)}, and skips them`, fix));
  }
  if (faults.length > 0) return faults;
  if (answer || !program) return [ok("our hooks are trusted")];
  return [warning("codex app-server did not list its hooks, so their trust is not confirmed", "See /hooks in Codex.")];
}
