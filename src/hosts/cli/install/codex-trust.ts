/**
 * Codex runs a hook only if `[hooks.state]` in config.toml holds its hash. The key there names the hook by its position
 * in hooks.json, so the entry of a user's hook has to move when one of ours is taken out before it.
 */
import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { tryRealpath } from "../../../storage/paths.js";
import type { AgentSettings } from "./agent-settings.js";
import { type ListedHook, readHooks } from "./hook-entries.js";
import { isTable, readTable, type Table, withTable } from "./toml.js";

const STATE = ["hooks", "state"];
const WITHOUT_MATCHER = ["UserPromptSubmit", "Stop", "Interrupt"];
const BRIEF_EVENTS = ["SessionEnd", "Interrupt"];
const BRIEF_SECONDS = { default: 1, most: 3 };
const DEFAULT_SECONDS = 600;

const toLabel = (event: string): string => event.replace(/\B[A-Z]/g, "_$&").toLowerCase();

function sortKeys(_: string, value: unknown): unknown {
  return isTable(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Codex hashes the hook with its defaults filled in, as JSON with sorted keys. It spells a number in `input` otherwise. */
export function hashHook({ event, matcher, handler }: ListedHook): string {
  const given = typeof handler.timeout === "number" ? handler.timeout : undefined;
  const timeout = BRIEF_EVENTS.includes(event)
    ? Math.min(given ?? BRIEF_SECONDS.default, BRIEF_SECONDS.most)
    : (given ?? DEFAULT_SECONDS);
  const defaults = handler.type === "command" ? { async: false } : { input: {} };
  const identity = {
    event_name: toLabel(event),
    matcher: WITHOUT_MATCHER.includes(event) ? undefined : matcher,
    hooks: [{ ...defaults, ...handler, timeout }],
  };
  return `sha256:${createHash("sha256").update(JSON.stringify(identity, sortKeys)).digest("hex")}`;
}

/** The path of hooks.json as Codex spells it. It follows the links in CODEX_HOME, and no others. */
export async function spellHooksFile(hooksFile: string): Promise<string> {
  const resolveLinks = async (path: string): Promise<string> => {
    const real = await tryRealpath(path);
    // The folder may be yet to be made.
    return real !== path || dirname(path) === path
      ? real
      : join(await resolveLinks(dirname(path)), path.slice(dirname(path).length));
  };
  return process.env.CODEX_HOME ? join(await resolveLinks(dirname(hooksFile)), "hooks.json") : hooksFile;
}

export function formatHookKey(source: string, { event, position }: ListedHook): string {
  return [source, toLabel(event), ...position].join(":");
}

export function readHookState(settings: AgentSettings, key: string): Table | undefined {
  return readTable(settings.text(settings.layout.serverFile), [...STATE, key]);
}

/** Trusts our hooks and no other. `before` lists the hooks as they were before hooks.json was edited. */
export async function updateTrust(settings: AgentSettings, before: ListedHook[]): Promise<void> {
  const source = await spellHooksFile(settings.layout.hooksFile);
  const toKey = (hook: ListedHook): string => formatHookKey(source, hook);
  const states = new Map<string, Table | undefined>(before.map((hook) => [toKey(hook), undefined]));
  const unmatched = [...before];
  for (const hook of readHooks(settings)) {
    const index = unmatched.findIndex(
      ({ event, isOurs, handler }) =>
        event === hook.event && (hook.isOurs ? isOurs : isDeepStrictEqual(handler, hook.handler)),
    );
    const [earlier] = index < 0 ? [] : unmatched.splice(index, 1);
    const state = earlier && readHookState(settings, toKey(earlier));
    states.set(toKey(hook), hook.isOurs ? { ...state, trusted_hash: hashHook(hook) } : state);
  }
  for (const [key, state] of states)
    settings.edit(settings.layout.serverFile, (text) => withTable(text, [...STATE, key], state));
}
