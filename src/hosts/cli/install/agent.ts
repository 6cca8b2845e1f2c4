/** Puts the MCP server and the hooks into another agent's user settings, and takes them out. */
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Node } from "jsonc-parser";
import { z } from "zod";
import { print, warn } from "../../../api/cli-output.js";
import { errorText } from "../../../util/errors.js";
import { makePrintable } from "../../../util/text.js";
import { type AgentCli, describeLayout, type Hook, type Layout } from "./agent-clis.js";
import { nodeAt, plain, pruned, withItem, withMember } from "./json-paths.js";
import { member, remove } from "./jsonc.js";
import { stableNodePath } from "./node-path.js";
import { THIS_COPY } from "./plugin-spec.js";
import { type Change, readSettings, saveSettings } from "./settings-file.js";
import { checkedToml, tableAt, withTable } from "./toml.js";

const NODE = await stableNodePath();
const CLI = join(THIS_COPY, "dist", "cli.js");
const JSON_SERVER = ["mcpServers", "peermesh"];
const TOML_SERVER = ["mcp_servers", "peermesh"] as const;
/** A shell comment, by which our hooks are known wherever their copy lay. */
const MARK = "# peermesh";
const OUR_HOOK = /# peermesh$|^(\S*\/)?peermesh hook( --wait)?$/;

type Edit = (text: string, layout: Layout) => string;

/** The flags and other fields of an earlier entry stay. */
function serverEntry(earlier: unknown, { serverFields }: Layout): Record<string, unknown> {
  const fields = z.record(z.string(), z.unknown()).catch({}).parse(earlier);
  const args = z.array(z.string()).catch([]).parse(fields.args);
  const flags = args.includes("mcp") ? args.slice(args.indexOf("mcp") + 1) : [];
  const launch = { command: NODE, args: [CLI, "mcp", ...flags] };
  return { ...launch, ...serverFields, ...fields, ...launch };
}

const addServer: Edit = (text, layout) => {
  if (layout.serverFile.endsWith(".toml")) {
    return withTable(text, TOML_SERVER, serverEntry(tableAt(text, TOML_SERVER), layout));
  }
  const entry = serverEntry(plain(nodeAt(text, JSON_SERVER)), layout);
  return Object.entries(entry).reduce((edited, [key, value]) => withMember(edited, JSON_SERVER, key, value), text);
};

const removeServer: Edit = (text, { serverFile }) => {
  if (serverFile.endsWith(".toml")) return withTable(text, TOML_SERVER, undefined);
  const entry = nodeAt(text, JSON_SERVER);
  return entry ? pruned(remove(text, entry), JSON_SERVER.slice(0, 1)) : text;
};

function handlerOf({ flags, fields }: Hook): object {
  const quoted = [NODE, CLI].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  return { type: "command", command: [...quoted, "hook", ...(flags ? [flags] : []), MARK].join(" "), ...fields };
}

function ourHandlers(text: string): { event: string; group: Node; handler: Node }[] {
  const itemsOf = (node: Node | undefined): Node[] => (node?.type === "array" ? (node.children ?? []) : []);
  return (nodeAt(text, ["hooks"])?.children ?? []).flatMap(({ children: [key, groups] = [] }) =>
    itemsOf(groups).flatMap((group) =>
      itemsOf(member(group, "hooks"))
        .filter((handler) => OUR_HOOK.test(String(member(handler, "command")?.value)))
        .map((handler) => ({ event: String(key?.value), group, handler })),
    ),
  );
}

function removeHooks(text: string): string {
  const [first] = ourHandlers(text);
  if (!first) return text;
  const { event, group, handler } = first;
  return removeHooks(pruned(remove(text, handler.parent?.children?.length === 1 ? group : handler), ["hooks", event]));
}

const addHooks: Edit = (text, { hooks }) => {
  const present = ourHandlers(text);
  const isThere = (hook: Hook): boolean =>
    present.some(({ event, handler }) => event === hook.event && isDeepStrictEqual(plain(handler), handlerOf(hook)));
  if (present.length === hooks.length && hooks.every(isThere)) return text;
  return hooks.reduce(
    (edited, hook) => withItem(edited, ["hooks", hook.event], { hooks: [handlerOf(hook)] }),
    removeHooks(text),
  );
};

/** Gives the paths of the files that changed. */
async function carryOut(layout: Layout, server: Edit, hooks: Edit): Promise<string[]> {
  const { serverFile, hooksFile } = layout;
  const changeOf = async (path: string): Promise<Change> => {
    const file = await readSettings(path, path.endsWith(".toml") ? checkedToml : undefined);
    try {
      const text = path === serverFile ? server(file.text, layout) : file.text;
      return { file, text: path === hooksFile ? hooks(text, layout) : text };
    } catch (cause) {
      throw new Error(`cannot edit ${path}: ${errorText(cause)}`, { cause });
    }
  };
  try {
    const all = await Promise.all([...new Set([serverFile, hooksFile])].map(changeOf));
    const changes = all.filter(({ file, text }) => text !== file.text);
    await saveSettings(changes);
    return changes.map(({ file }) => file.path);
  } catch (cause) {
    throw new Error(`${errorText(cause)}. No file was changed. Mend that and run this again.`, { cause });
  }
}

export async function install(agent: AgentCli): Promise<void> {
  const layout = describeLayout(agent);
  const changed = await carryOut(layout, addServer, addHooks);
  for (const path of new Set([layout.serverFile, layout.hooksFile])) {
    await print(makePrintable(`${changed.includes(path) ? "Added to" : "Already in"} ${path}`));
  }
  if (changed.length > 0) await print([`Restart ${layout.title} to load it.`, layout.note ?? []].flat().join(" "));
  if (THIS_COPY.includes("/_npx/")) {
    warn("warning: this copy lies in the cache of npx, which npm may clear. Install the package and run this again.");
  }
}

export async function uninstall(agent: AgentCli): Promise<void> {
  const layout = describeLayout(agent);
  const changed = await carryOut(layout, removeServer, removeHooks);
  for (const path of changed) await print(makePrintable(`Removed from ${path}`));
  await print(
    changed.length > 0
      ? `Restart ${layout.title} to unload it. Stored messages are kept.`
      : `The settings of ${layout.title} do not list peermesh.`,
  );
}
