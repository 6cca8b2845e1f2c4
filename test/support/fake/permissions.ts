/** Permission rules, and the prompts that they open. */
import { createId } from "./store.js";

export interface Rule {
  permission: string;
  pattern: string;
  action: "allow" | "ask" | "deny";
}

/** Rules as a config file spells them. */
export type RuleConfig = Record<string, string | Record<string, string>>;

export interface Question {
  permission: string;
  patterns: string[];
  /** The patterns that the reply "always" allows. */
  always: string[];
}

export class Rejected extends Error {
  override message = "The user rejected permission to use this specific tool call.";
}

export function parseRules(config: RuleConfig = {}) {
  return Object.entries(config).flatMap(([permission, value]) =>
    Object.entries(typeof value === "string" ? { "*": value } : value).map(
      ([pattern, action]) => ({ permission, pattern, action }) as Rule,
    ),
  );
}

/** A pattern that ends in " *" also matches the command without arguments. */
function matches(pattern: string, text: string) {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replaceAll("?", ".")
    .replaceAll("*", ".*")
    .replace(/ \.\*$/, "( .*)?");
  return new RegExp(`^${source}$`, "s").test(text);
}

/** The model is not offered a tool whose last rule denies everything. */
export function isHidden(tool: string, rules: Rule[]) {
  const last = rules.findLast(({ permission }) => matches(permission, tool === "write" ? "edit" : tool));
  return last?.pattern === "*" && last.action === "deny";
}

type Reply = "once" | "always" | "reject";

export class Permissions {
  readonly #emit: (type: string, properties: object) => void;
  readonly #open = new Map<string, { sessionID: string; settle(reply: Reply): void }>();
  /** An "always" holds for every session, and outranks a rule that denies. */
  readonly #approved: Rule[] = [];

  constructor(emit: (type: string, properties: object) => void) {
    this.#emit = emit;
  }

  list() {
    return [...this.#open].map(([id, { sessionID }]) => ({ id, sessionID }));
  }

  /** Rejects unless the rules or the user allow it. The last rule that matches wins. */
  async ask(sessionID: string, rules: Rule[], question: Question, signal: AbortSignal) {
    const { permission, patterns, always } = question;
    const relevant = [...rules, ...this.#approved].filter((rule) => matches(rule.permission, permission));
    const actions = patterns.map((text) => relevant.findLast(({ pattern }) => matches(pattern, text))?.action);
    if (actions.includes("deny"))
      throw new Error("The user has specified a rule which prevents you from using this specific tool call.");
    if (actions.every((action) => action === "allow")) return;

    signal.throwIfAborted();
    const id = createId("per");
    const reply = await new Promise<Reply>((settle, reject) => {
      this.#open.set(id, { sessionID, settle });
      signal.addEventListener("abort", () => reject(signal.reason));
      this.#emit("permission.asked", { id, sessionID, ...question });
    }).finally(() => this.#open.delete(id));
    if (reply === "reject") throw new Rejected();
    if (reply === "always") for (const pattern of always) this.#approved.push({ permission, pattern, action: "allow" });
  }

  reply(requestID: string, reply: Reply) {
    const prompt = this.#open.get(requestID);
    if (!prompt) return;
    this.#emit("permission.replied", { sessionID: prompt.sessionID, requestID, reply });
    prompt.settle(reply);
  }
}
