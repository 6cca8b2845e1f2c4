/** Our MCP server's entry in another agent's settings. */
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { AgentSettings } from "./agent-settings.js";
import { detectLineEnd, findNode, pruneEmpty, remove, withMember } from "./jsonc.js";
import { findStableNodePath } from "./node-path.js";
import { THIS_COPY } from "./plugin-spec.js";
import { isTable, parseToml, type Table, withTable } from "./toml.js";

export const NODE = await findStableNodePath();
export const CLI = join(THIS_COPY, "dist", "cli.js");
export const TOML_SERVER = ["mcp_servers", "peermesh"];
const JSON_SERVER = ["mcpServers", "peermesh"];

/** `send_message` runs unasked, so it must not attach a file that the agent would need consent to read. */
const FILES_FLAG = "--project-files-only";

/**
 * Makes Codex wait for its servers before the first request. `required = true` would too, but then Codex refuses to
 * start at all once Node or this copy has moved.
 */
const WAIT_KEY = "mcp_optional_startup_grace_ms";
const WAIT_LINE = `${WAIT_KEY} = 0 # peermesh`;

export function readServerEntry(settings: AgentSettings): Table | undefined {
  const { cli, serverFile } = settings.layout;
  const entry = settings.value(serverFile, ...(cli === "codex" ? TOML_SERVER : JSON_SERVER));
  return isTable(entry) ? entry : undefined;
}

export function readStrings(value: unknown): string[] {
  return z
    .array(z.unknown())
    .catch([])
    .parse(value)
    .filter((item) => typeof item === "string");
}

/** The user's value stays. A list or a table gains what it lacks. */
function mergeField(ours: unknown, theirs: unknown): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) return [...new Set([...theirs, ...ours])];
  return isTable(ours) && isTable(theirs) ? { ...theirs, ...ours, ...theirs } : (theirs ?? ours);
}

/** The flags and other fields of an earlier entry stay. */
function buildServerEntry(settings: AgentSettings): Table {
  const earlier = readServerEntry(settings) ?? {};
  const args = readStrings(earlier.args);
  const flags = args.includes("mcp") ? args.slice(args.indexOf("mcp") + 1) : [];
  const launch = { command: NODE, args: [CLI, "mcp", ...flags, ...(flags.includes(FILES_FLAG) ? [] : [FILES_FLAG])] };
  const fields = Object.entries(settings.layout.serverFields).map(([key, ours]) => [
    key,
    mergeField(ours, earlier[key]),
  ]);
  return { ...launch, ...earlier, ...Object.fromEntries(fields), ...launch };
}

/** The names of the flags and fields that `install` would add to an entry that is there. */
export function findOutdated(settings: AgentSettings): string[] {
  const { cli, serverFile, serverFields } = settings.layout;
  const [present, wanted] = [readServerEntry(settings) ?? {}, buildServerEntry(settings)];
  return [
    ...(readStrings(present.args).includes(FILES_FLAG) ? [] : [FILES_FLAG]),
    ...Object.keys(serverFields).filter((key) => !isDeepStrictEqual(present[key], wanted[key])),
    ...(cli === "codex" && settings.value(serverFile, WAIT_KEY) === undefined ? [WAIT_KEY] : []),
  ];
}

/** A key of the top level must come before the first table. Only a `#:schema` line has to stay above it. */
function withWaitLine(text: string): string {
  if (WAIT_KEY in parseToml(text)) return text;
  const [directives = ""] = /^(#:.*\r?\n)*/.exec(text) ?? [];
  return directives + WAIT_LINE + detectLineEnd(text) + text.slice(directives.length);
}

export function addServer(settings: AgentSettings): void {
  const { cli, serverFile } = settings.layout;
  const entry = buildServerEntry(settings);
  if (cli !== "codex") settings.noteEmpty(serverFile, JSON_SERVER.slice(0, 1));
  settings.edit(serverFile, (text) =>
    cli === "codex"
      ? withWaitLine(withTable(text, TOML_SERVER, entry))
      : Object.entries(entry).reduce((edited, [key, value]) => withMember(edited, JSON_SERVER, key, value), text),
  );
}

export function removeServer(settings: AgentSettings): void {
  const { cli, serverFile } = settings.layout;
  settings.edit(serverFile, (text) => {
    if (cli === "codex") {
      const rest = text.replace(new RegExp(`^${WAIT_LINE}[ \\t]*\\r?\\n`, "m"), "");
      return withTable(rest, TOML_SERVER, undefined);
    }
    const entry = findNode(text, JSON_SERVER);
    return entry ? pruneEmpty(remove(text, entry), JSON_SERVER.slice(0, 1), settings.receipt.empty) : text;
  });
}
