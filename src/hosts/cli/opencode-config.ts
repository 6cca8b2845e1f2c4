/** The plugin lists in OpenCode's global config. */
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import type { Node } from "jsonc-parser";
import { lineAt, member, parseJsonc } from "./jsonc.js";
import { PACKAGE, type Source, sourceOfSpec } from "./plugin-spec.js";
import { readSettings, type SettingsFile } from "./settings-file.js";

export const SIDES = ["server", "tui"] as const;
export type Side = (typeof SIDES)[number];

/** In the order in which OpenCode reads them. A later server list replaces an earlier one; TUI lists add up. */
const FILE_NAMES = { server: ["config.json", "opencode.json", "opencode.jsonc"], tui: ["tui.json", "tui.jsonc"] };
const RIVAL = "opencode-plugin-peers";

export interface Listing {
  file: SettingsFile;
  /** Its place in the file's list. */
  index: number;
  spec: string;
  source: Source;
  item: Node;
  options: Node | undefined;
  /** False in a list that a later file replaces. */
  active: boolean;
}

export interface Config {
  side: Side;
  /** Missing ones too. */
  files: SettingsFile[];
  /** The last file that has a list. */
  leading: SettingsFile | undefined;
  listings: Listing[];
  ours: Listing[];
}

export interface Caution {
  text: string;
  mend: string;
  /** OpenCode cannot read its config like this. */
  fatal?: boolean;
}

export function configFolder(): string {
  const chosen = process.env.XDG_CONFIG_HOME;
  return join(chosen && isAbsolute(chosen) ? chosen : join(homedir(), ".config"), "opencode");
}

export function pluginList(text: string): Node | undefined {
  return member(parseJsonc(text), "plugin");
}

/** An item is a spec, or `[spec, options]`. */
export function specNode(item: Node): Node | undefined {
  return item.type === "array" ? item.children?.[0] : item;
}

/** Throws if one of the files cannot be read. */
export async function readConfig(side: Side): Promise<Config> {
  const folder = configFolder();
  const files = await Promise.all(FILE_NAMES[side].map((name) => readSettings(join(folder, name))));
  const leading = files.filter((file) => pluginList(file.text)).at(-1);
  const listings: Listing[] = [];
  for (const file of files) {
    const list = pluginList(file.text);
    if (list && list.type !== "array") {
      throw new Error(`cannot read ${file.path}: line ${lineAt(file.text, list.offset)}: "plugin" must be a list`);
    }
    const active = side === "tui" || file === leading;
    for (const [index, item] of (list?.children ?? []).entries()) {
      const spec: unknown = specNode(item)?.value;
      if (typeof spec !== "string") continue;
      const source = await sourceOfSpec(spec, folder);
      listings.push({ file, index, spec, source, item, options: item.children?.[1], active });
    }
  }
  return { side, files, leading, listings, ours: listings.filter(({ source }) => source.name === PACKAGE) };
}

/** What is amiss in the config and is for its user to decide. */
export function cautions({ files, listings }: Config): Caution[] {
  const found: Caution[] = [];
  for (const { file, spec, source, active } of listings) {
    if (!active || source.name === PACKAGE) continue;
    if (source.name === RIVAL) {
      const text = `${file.path} also lists ${RIVAL}, whose tools and commands have the same names as ours`;
      found.push({ text, mend: `Take ${JSON.stringify(spec)} out of "plugin".` });
    } else if (source.gone) {
      const text = `${file.path} lists ${source.path}, which does not exist`;
      found.push({ text, mend: "If that was a copy of peermesh, take it out and move its options over." });
    }
  }
  for (const { path, bytes } of files) {
    if (!bytes?.includes(0)) continue;
    found.push({ text: `${path} is UTF-16, and OpenCode reads UTF-8`, mend: "Save it as UTF-8.", fatal: true });
  }
  return found;
}
