/** The plugin lists in OpenCode's global config. */

import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import type { Node } from "jsonc-parser";
import type { Major } from "../../../api/opencode-version.js";
import { ignore } from "../../../util/errors.js";
import { broken, type Fault, warning } from "../doctor/finding.js";
import { findMember, lineAt, parseJsonc } from "./jsonc.js";
import { PACKAGE, resolveSpec, type Source } from "./plugin-spec.js";
import { readSettings, type SettingsFile } from "./settings-file.js";

export const SIDES = ["server", "tui"] as const;
export type Side = (typeof SIDES)[number];

/** Both versions read `plugin`; only version 2 reads `plugins`, and after the other. */
export type Key = "plugin" | "plugins";

/**
 * Each file's lists and the versions that read them, in the order of reading. Lists add up, except that on version 1
 * a later server list replaces an earlier one. Version 2 copies tui.json to cli.json once, with our entry.
 */
const FILES: Record<Side, Record<string, Partial<Record<Key, Major[]>>>> = {
  server: {
    "config.json": { plugin: [1], plugins: [] },
    "opencode.json": { plugin: [1, 2], plugins: [2] },
    "opencode.jsonc": { plugin: [1, 2], plugins: [2] },
  },
  tui: { "cli.json": { plugins: [2] }, "tui.json": { plugin: [1] }, "tui.jsonc": { plugin: [1] } },
};
const CONFLICTING_PLUGIN = "opencode-plugin-peers";

export interface Place {
  file: SettingsFile;
  key: Key;
}

export interface Listing extends Place {
  /** Its place in that list. */
  index: number;
  spec: string;
  source: Source;
  item: Node;
  options: Node | undefined;
  /** The versions of OpenCode that load it. */
  readBy: Major[];
}

export type Config = Awaited<ReturnType<typeof readConfig>>;

function configFolder(): string {
  const chosen = process.env.XDG_CONFIG_HOME;
  return join(chosen && isAbsolute(chosen) ? chosen : join(homedir(), ".config"), "opencode");
}

/** The default folder, and then the one that `OPENCODE_CONFIG_DIR` names, if that is another. */
export function configFolders(): string[] {
  return [...new Set([configFolder(), resolve(process.env.OPENCODE_CONFIG_DIR || configFolder())])];
}

/** Version 2 reads `OPENCODE_CONFIG_DIR` in place of the default folder. Version 1 reads both, so its entry stays put. */
export async function chooseFolder(onPath: Major | undefined): Promise<string> {
  const [, named] = configFolders();
  if (!named) return configFolder();
  if (onPath !== 1) return named;
  const config = await readConfig("server", named).catch(ignore("the caller reads it again and reports the error"));
  return config?.ours.length === 0 ? configFolder() : named;
}

export function findPluginList(text: string, key: Key): Node | undefined {
  return findMember(parseJsonc(text), key);
}

/** An item is a spec, `[spec, options]` or `{package, options}`. */
export function findSpecNode(item: Node): Node | undefined {
  if (item.type === "object") return findMember(item, "package");
  return item.type === "array" ? item.children?.[0] : item;
}

export function listReaders(side: Side, { file, key }: Place): Major[] {
  return FILES[side][basename(file.path)]?.[key] ?? [];
}

async function readListings(side: Side, place: Place, leading: SettingsFile | undefined): Promise<Listing[]> {
  const { file, key } = place;
  const list = findPluginList(file.text, key);
  if (list && list.type !== "array") {
    throw new Error(`cannot read ${file.path}: line ${lineAt(file.text, list.offset)}: "${key}" must be a list`);
  }
  const listings: Listing[] = [];
  for (const [index, item] of (list?.children ?? []).entries()) {
    const spec: unknown = findSpecNode(item)?.value;
    if (typeof spec !== "string") continue;
    const source = await resolveSpec(spec, dirname(file.path));
    const options = item.type === "object" ? findMember(item, "options") : item.children?.[1];
    const fits = item.type !== (key === "plugin" ? "object" : "array");
    const loads = { 1: side === "tui" || file === leading, 2: !source.copy || source.copy.folder === source.path };
    const readBy = listReaders(side, place).filter((major) => fits && loads[major]);
    listings.push({ file, key, index, spec, source, item, options, readBy });
  }
  return listings;
}

/** Throws if one of the files cannot be read. */
export async function readConfig(side: Side, folder: string) {
  /** Missing ones too. */
  const files: SettingsFile[] = [];
  const places: Place[] = [];
  for (const [name, lists] of Object.entries(FILES[side])) {
    // No version reads this file outside the default folder.
    if (name === "config.json" && folder !== configFolder()) continue;
    const file = await readSettings(join(folder, name));
    files.push(file);
    places.push(...(Object.keys(lists) as Key[]).map((key) => ({ file, key })));
  }
  /** The last file that has a `plugin` list. */
  const leading = places.filter(({ file, key }) => key === "plugin" && findPluginList(file.text, key)).at(-1)?.file;
  const listings = (await Promise.all(places.map((place) => readListings(side, place, leading)))).flat();
  return { side, folder, files, leading, listings, ours: listings.filter(({ source }) => source.name === PACKAGE) };
}

/** Problems in the config that only the user can decide how to fix. */
export function listCautions({ files, listings }: Config): Fault[] {
  const found: Fault[] = [];
  for (const { file, key, spec, source, readBy } of listings) {
    if (readBy.length === 0 || source.name === PACKAGE) continue;
    if (source.name === CONFLICTING_PLUGIN) {
      const text = `${file.path} also lists ${CONFLICTING_PLUGIN}, whose tools and commands have the same names as ours`;
      found.push(warning(text, `Take ${JSON.stringify(spec)} out of "${key}".`));
    } else if (readBy.includes(2) && (spec === "-*" || spec === `-${PACKAGE}`)) {
      const text = `${file.path} lists ${spec}, which switches off peermesh on OpenCode 2 if peermesh is listed before it`;
      found.push(warning(text, `Take it out of "${key}".`));
    } else if (source.gone) {
      const text = `${file.path} lists ${source.path}, which does not exist`;
      found.push(
        warning(
          text,
          "If that was a copy of peermesh, remove the entry, and move its options to the entry of peermesh that stays.",
        ),
      );
    }
  }
  for (const { path, bytes } of files) {
    if (!bytes?.includes(0)) continue;
    found.push(broken(`${path} is UTF-16, and OpenCode reads UTF-8`, "Save it as UTF-8."));
  }
  return found;
}
