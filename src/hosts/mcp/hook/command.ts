import { text as readText } from "node:stream/consumers";
import { z } from "zod";
import { print, UsageError } from "../../../api/cli-output.js";
import type { Entry } from "../../../registry/entry.js";
import { Registry } from "../../../registry/registry.js";
import { currentOwner } from "../../../storage/owner.js";
import { defaultStorageDir, Paths, tryRealpath } from "../../../storage/paths.js";
import { Link } from "../../../transport/link.js";
import { Coalesced, LONGEST_TIMER_MS } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { findAgentPid } from "../agent-process.js";
import { type HookCall, OFFER, WRITTEN } from "./protocol.js";

const ANSWER_MS = 5000;
const SERVER_START_MS = 30_000;
/** Claude Code takes 10,000 characters, and a character is at least a byte. Gemini CLI documents no limit. */
const BYTES = 9500;
/** Codex takes about 2,500 tokens. */
const CODEX_BYTES = 7000;

const MOMENTS = new Map<string, Moment>([
  ["UserPromptSubmit", "prompt"],
  ["BeforeAgent", "prompt"],
  ["PostToolUse", "step"],
  ["AfterTool", "step"],
  ["Stop", "end"],
  ["AfterAgent", "end"],
]);

const event = z.object({
  hook_event_name: z.string(),
  cwd: z.string().nullish(),
  prompt: z.string().nullish(),
  stop_hook_active: z.boolean().nullish(),
  /** Only Codex sends it. */
  turn_id: z.string().nullish(),
  /** Set inside a subagent, which the mail is not for. */
  agent_id: z.string().nullish(),
});

type Moment = HookCall["moment"];
type Event = z.infer<typeof event>;

/** The live server of the agent that runs this hook. Undefined if there are several, to avoid the wrong mailbox. */
async function findOwnServer(registry: Registry, cwd: string): Promise<Entry | undefined> {
  const [pid, { namespace }, entries] = await Promise.all([findAgentPid(), currentOwner(), registry.scan()]);
  const own = entries
    .filter(({ entry, live }) => live && entry.agentPid === pid && entry.host?.owner.namespace === namespace)
    .map(({ entry }) => entry);
  const directory = await tryRealpath(cwd);
  const likely = own.length > 1 ? own.filter((entry) => entry.directory === directory) : own;
  return likely.length === 1 ? likely[0] : undefined;
}

/** Waits for the server, because a starting session may run its hooks first. */
async function awaitServer(paths: Paths, registry: Registry, cwd: string): Promise<Entry | undefined> {
  await paths.prepare();
  return new Promise((resolve) => {
    const finish = (entry?: Entry): void => {
      clearTimeout(timer);
      watcher?.close();
      resolve(entry);
    };
    const looking = new Coalesced(async () => {
      const entry = await findOwnServer(registry, cwd).catch(ignore("the next change retries"));
      if (entry) finish(entry);
    });
    const timer = setTimeout(finish, SERVER_START_MS);
    const watcher = registry.watch(
      () => void looking.request(),
      () => finish(),
    );
    void looking.request();
  });
}

async function write(text: string, moment: Moment, hookEventName: string): Promise<void> {
  if (moment === "wait") {
    await new Promise<void>((resolve, reject) => {
      process.stderr.on("error", reject).write(text, (error) => (error ? reject(error) : resolve()));
    });
    process.exitCode = 2;
  } else if (moment === "end") {
    await print(JSON.stringify({ decision: hookEventName === "AfterAgent" ? "deny" : "block", reason: text }));
  } else {
    await print(JSON.stringify({ hookSpecificOutput: { hookEventName, additionalContext: text } }));
  }
}

function classifyEvent({ hook_event_name: name, prompt, agent_id }: Event, wait: boolean): Moment | undefined {
  if (agent_id) return undefined;
  // A scripted Claude Code has no idle time, and must not be kept from ending.
  if (wait) return process.env.CLAUDE_CODE_ENTRYPOINT?.startsWith("sdk") ? undefined : "wait";
  const moment = MOMENTS.get(name);
  // Mail that started a turn may come back as that turn's prompt. It is not user input.
  return moment === "prompt" && prompt?.includes("[peermesh") ? "step" : moment;
}

async function deliverMail(input: Event, wait: boolean): Promise<void> {
  const moment = classifyEvent(input, wait);
  if (!moment) return;
  const paths = new Paths(defaultStorageDir(process.env));
  const registry = new Registry(paths.registry, ignore("any output would steer the agent"));
  const cwd = input.cwd ?? process.cwd();
  const isEarly = input.hook_event_name === "SessionStart";
  const server = await (isEarly ? awaitServer(paths, registry, cwd) : findOwnServer(registry, cwd));
  if (!server?.host?.socket) return;
  const link = Link.to(server.host.socket, { onCall: async () => null });
  try {
    const args: HookCall = {
      moment,
      bytes: input.turn_id ? CODEX_BYTES : BYTES,
      continued: input.stop_hook_active === true,
    };
    const answer = await link.call(OFFER, { to: server.id, args }, wait ? LONGEST_TIMER_MS : ANSWER_MS);
    const text = z.object({ value: z.string() }).parse(answer).value;
    if (!text) return;
    await write(text, moment, input.hook_event_name);
    await link.call(WRITTEN, { to: server.id, args: null }, ANSWER_MS);
  } finally {
    link.close();
  }
}

/** Exit status 2 and any output both steer the agent, so a hook that finds no mail or no peer prints nothing. */
export async function hook({ wait = false }: { wait?: boolean }): Promise<void> {
  const usage =
    'a hook reads its event as JSON on standard input. "peermesh install claude", codex or gemini sets it up.';
  if (process.stdin.isTTY) throw new UsageError(usage);
  const input = await readText(process.stdin)
    .then((text) => event.parse(JSON.parse(text)))
    .catch((cause: unknown) => {
      throw new Error(usage, { cause });
    });
  await deliverMail(input, wait).catch(ignore("the mail stays queued, and any output would steer the agent"));
}
