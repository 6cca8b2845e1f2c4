import { z } from "zod";
import type { Command } from "../../../api/command.js";
import { lazy } from "../../../util/lazy.js";

/** A placeholder that is never filled. Without one the host appends the user's words, and runs `` !`cmd` `` in them. */
const TAKES_NO_WORDS = "$999999999";

/** The host's own rules, which a hidden agent's blanket denial would otherwise replace. */
const SECRETS = { "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow" };

const rule = lazy(() =>
  z.union([z.string().transform((action) => ({ "*": action })), z.record(z.string(), z.string())]),
);
const rules = lazy(() =>
  z.union([z.string().transform((action) => ({ "*": { "*": action } })), z.record(z.string(), rule)]),
);

interface Config {
  command?: Record<string, object>;
  agent?: Record<string, object | undefined>;
  permission?: unknown;
}

/** The last rule that matches wins, so the user's limits on reading come again after the denial. */
function restrictTo(tools: readonly string[], given: unknown): object {
  const users: Record<string, Record<string, string> | undefined> = rules.safeParse(given).data ?? {};
  const after = (name: string, defaults: object): [string, object] => {
    const own = { ...users["*"], ...users[name] };
    const kept = "*" in own ? [] : Object.entries(defaults).filter(([pattern]) => !(pattern in own));
    return [name, { ...Object.fromEntries(kept), ...own }];
  };
  return Object.fromEntries([
    ["*", "deny"],
    ...tools.map((tool) => after(tool, { "*": "allow", ...(tool === "read" && SECRETS) })),
    after("external_directory", { "*": "ask" }),
  ]);
}

/** Adds the commands and their agents to the host's config. Returns those that are ours: a user's own stay theirs. */
export function addCommands(config: Config, commands: readonly Command[]): Command[] {
  const ours = commands.filter(({ name }) => !config.command?.[name]);
  config.command ??= {};
  for (const { name, description, freeText, agent } of ours) {
    if (freeText !== "terminal") config.command[name] = { description, template: freeText ? TAKES_NO_WORDS : "" };
    if (!agent) continue;
    const permission = restrictTo(agent.tools, config.permission);
    config.agent ??= {};
    config.agent[agent.name] = { mode: "primary", hidden: true, prompt: agent.prompt, permission };
  }
  return ours;
}
