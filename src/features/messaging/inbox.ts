import type { Caller, CommandResult } from "../../api/command.js";
import type { Held, LocalPeer } from "../../mesh/peer.js";
import { pluralize, quoteWrapped } from "../../util/text.js";
import { formatHeld } from "./text.js";

/** What each user was last shown. A number means that message, whatever has come or gone since. */
const shown = new WeakMap<LocalPeer, Held[]>();

async function show(me: LocalPeer): Promise<string> {
  const held = await me.held();
  shown.set(me, held);
  if (held.length === 0) return "No messages are held.";
  const now = Date.now();
  return [
    `Held (${pluralize(held.length, "message")}):`,
    ...held.map((message, at) => formatHeld(`#${at + 1}`, message, now, quoteWrapped)),
    "Use /peers-inbox accept|drop <number|all>.",
  ].join("\n");
}

export function describeDecision(accept: boolean, what: string): CommandResult {
  return accept ? { text: `Accepted ${what}.`, tone: "success" } : { text: `Dropped ${what}.`, tone: "info" };
}

export async function runInboxCommand(words: string, { me }: Caller): Promise<string | CommandResult> {
  if (words === "") return show(me);
  const [, action, which] = /^(accept|drop)\s+#?(all|\d+)$/.exec(words.toLowerCase()) ?? [];
  if (!action || !which) throw new Error("Use /peers-inbox, or /peers-inbox accept|drop <number|all>.");
  const list = which === "all" ? await me.held() : (shown.get(me) ?? (await me.held()));
  const chosen = which === "all" ? list : list.slice(Number(which) - 1, Number(which));
  if (which !== "all" && chosen.length === 0) {
    throw new Error(
      `there is no #${which}: the list has ${pluralize(list.length, "message")}. Run /peers-inbox to see it afresh.`,
    );
  }
  shown.set(me, list);
  const accept = action === "accept";
  const decided = await me.decide(accept, chosen);
  if (which === "all") {
    shown.delete(me);
    return describeDecision(accept, pluralize(decided.length, "message"));
  }
  if (!decided[0])
    throw new Error(
      `#${which} is no longer held: it has expired or was decided. Run /peers-inbox to see the list afresh.`,
    );
  return describeDecision(accept, `#${which} from "${decided[0].from.name}"`);
}
