/** Puts the MCP server and the hooks into another agent's user settings, and takes them out. */

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Node } from "jsonc-parser";
import { z } from "zod";
import { print } from "../../../api/cli-output.js";
import { errorText } from "../../../util/errors.js";
import { quoteWord } from "../../../util/shell/quote.js";
import { makePrintable } from "../../../util/text.js";
import { type AgentCli, describeLayout, type Layout } from "./agent-clis.js";
import { type Hook, isOurHandler, listHooks } from "./agent-hooks.js";
import { findMember, findNode, pruneEmpty, remove, toValue, withItem, withMember } from "./jsonc.js";
import { findStableNodePath } from "./node-path.js";
import { THIS_COPY } from "./plugin-spec.js";
import { type Change, changeSettings, readSettings } from "./settings-file.js";
import { readTable, validateToml, withTable } from "./toml.js";

const NODE = await findStableNodePath();
const CLI = join(THIS_COPY, "dist", "cli.js");
const JSON_SERVER = ["mcpServers", "peermesh"];
const TOML_SERVER = ["mcp_servers", "peermesh"] as const;
const PROGRAM = [NODE, CLI].map((word) => quoteWord(word, /(?!)/)).join(" ");

type Edit = (text: string, layout: Layout) => string;

/** The flags and other fields of an earlier entry stay. */
function buildServerEntry(earlier: unknown, { serverFields }: Layout): Record<string, unknown> {
  const fields = z.record(z.string(), z.unknown()).catch({}).parse(earlier);
  const args = z.array(z.string()).catch([]).parse(fields.args);
  const flags = args.includes("mcp") ? args.slice(args.indexOf("mcp") + 1) : [];
  const launch = { command: NODE, args: [CLI, "mcp", ...flags] };
  return { ...launch, ...serverFields, ...fields, ...launch };
}

const addServer: Edit = (text, layout) => {
  if (layout.serverFile.endsWith(".toml")) {
    return withTable(text, TOML_SERVER, buildServerEntry(readTable(text, TOML_SERVER), layout));
  }
  const entry = buildServerEntry(toValue(findNode(text, JSON_SERVER)), layout);
  return Object.entries(entry).reduce((edited, [key, value]) => withMember(edited, JSON_SERVER, key, value), text);
};

const removeServer: Edit = (text, { serverFile }) => {
  if (serverFile.endsWith(".toml")) return withTable(text, TOML_SERVER, undefined);
  const entry = findNode(text, JSON_SERVER);
  return entry ? pruneEmpty(remove(text, entry), JSON_SERVER.slice(0, 1)) : text;
};

function findOurHandlers(text: string): { event: string; group: Node; handler: Node }[] {
  const listItems = (node: Node | undefined): Node[] => (node?.type === "array" ? (node.children ?? []) : []);
  return (findNode(text, ["hooks"])?.children ?? []).flatMap(({ children: [key, groups] = [] }) =>
    listItems(groups).flatMap((group) =>
      listItems(findMember(group, "hooks"))
        .filter((handler) => isOurHandler(toValue(handler)))
        .map((handler) => ({ event: String(key?.value), group, handler })),
    ),
  );
}

function removeHooks(text: string): string {
  const [first] = findOurHandlers(text);
  if (!first) return text;
  const { event, group, handler } = first;
  const isAlone = handler.parent?.children?.length === 1;
  return removeHooks(pruneEmpty(remove(text, isAlone ? group : handler), ["hooks", event]));
}

const addHooks: Edit = (text, { agent }) => {
  const hooks = listHooks(agent, PROGRAM);
  const present = findOurHandlers(text);
  const isThere = (hook: Hook): boolean =>
    present.some((one) => one.event === hook.event && isDeepStrictEqual(toValue(one.handler), hook.handler));
  if (present.length === hooks.length && hooks.every(isThere)) return text;
  return hooks.reduce(
    (edited, hook) => withItem(edited, ["hooks", hook.event], { hooks: [hook.handler] }),
    removeHooks(text),
  );
};

/** Gives the paths of the files that changed. */
async function applyChanges(layout: Layout, server: Edit, hooks: Edit): Promise<string[]> {
  const { serverFile, hooksFile } = layout;
  const planChange = async (path: string): Promise<Change> => {
    const file = await readSettings(path, path.endsWith(".toml") ? validateToml : undefined);
    try {
      const text = path === serverFile ? server(file.text, layout) : file.text;
      return { file, text: path === hooksFile ? hooks(text, layout) : text };
    } catch (cause) {
      throw new Error(`cannot edit ${path}: ${errorText(cause)}`, { cause });
    }
  };
  return changeSettings(Promise.all([...new Set([serverFile, hooksFile])].map(planChange)));
}

export async function installInAgent(agent: AgentCli): Promise<void> {
  const layout = describeLayout(agent);
  const changed = await applyChanges(layout, addServer, addHooks);
  for (const path of new Set([layout.serverFile, layout.hooksFile])) {
    await print(makePrintable(`${changed.includes(path) ? "Added to" : "Already in"} ${path}`));
  }
  if (changed.length > 0) await print([`Restart ${layout.title} to load it.`, layout.note ?? []].flat().join(" "));
}

export async function uninstallFromAgent(agent: AgentCli): Promise<void> {
  const layout = describeLayout(agent);
  const changed = await applyChanges(layout, removeServer, removeHooks);
  for (const path of changed) await print(makePrintable(`Removed from ${path}`));
  await print(
    changed.length > 0
      ? `Restart ${layout.title} to unload it. Stored messages are kept.`
      : `The settings of ${layout.title} do not list peermesh.`,
  );
}
