import type { Node } from "jsonc-parser";
import { printable } from "../../mesh/plain-text.js";
import { errorText } from "../../storage/errors.js";
import { append, lineEndOf, member, parseJsonc, remove, replace, sourceOf } from "./jsonc.js";
import { type Config, cautions, type Listing, pluginList, readConfig, specNode } from "./opencode-config.js";
import { print, warn } from "./output.js";
import { THIS_COPY } from "./plugin-spec.js";
import { type Change, type SettingsFile, saveSettings } from "./settings-file.js";

/** OpenCode moves these from the server config to a new tui.json, unless there is a file of that name. */
const OLD_TUI_KEYS = ["theme", "keybinds", "tui"];

interface Plan {
  changes: Change[];
  lines: string[];
  warnings: string[];
}

/** Where a first list goes: the file that `opencode plugin -g` adds to, so that no list comes to replace another. */
function firstHome({ side, files }: Config, server: Config): SettingsFile {
  const [json, jsonc] = files.slice(-2) as [SettingsFile, SettingsFile];
  if (json.bytes || jsonc.bytes) return json.bytes ? json : jsonc;
  const hasOldKeys = server.files.some(({ text }) => OLD_TUI_KEYS.some((key) => member(parseJsonc(text), key)));
  return side === "tui" && hasOldKeys ? jsonc : json;
}

function itemAt(text: string, index: number): Node {
  return pluginList(text)?.children?.[index] as Node;
}

function without(text: string, listings: Listing[]): string {
  return listings.reduceRight((rest, { index }) => remove(rest, itemAt(rest, index)), text);
}

/** A list that has become empty goes too, unless it holds a comment or keeps an earlier file's list out of use. */
function tidied(text: string, file: SettingsFile, { files }: Config): string {
  const list = pluginList(text);
  if (!list?.parent || !/^"plugin"\s*:\s*\[\s*\]$/.test(sourceOf(text, list.parent))) return text;
  const rest = remove(text, list);
  const earlier = files.slice(0, files.indexOf(file)).map((other) => other.text);
  return [rest, ...earlier].some(pluginList) ? text : rest;
}

function optionsText({ file, options }: Listing): string | undefined {
  return options && sourceOf(file.text, options);
}

function droppedOptions(listings: Listing[], kept?: string): string[] {
  return listings
    .filter((listing) => listing.options && optionsText(listing) !== kept)
    .map((listing) => `these options went with their entry in ${listing.file.path}: ${optionsText(listing)}`);
}

function planInstall(config: Config, server: Config): Plan {
  const { ours } = config;
  const spec = JSON.stringify(THIS_COPY);
  const withOptions = ours.filter(({ options }) => options);
  const donor = withOptions.at(-1) ?? ours.at(-1);
  const stays = donor?.active ? donor : undefined;
  const home = stays?.file ?? config.leading ?? firstHome(config, server);
  const options = donor && optionsText(donor);
  const leaving = ours.filter((listing) => listing !== stays);

  const placed = (text: string): string => {
    if (stays?.spec === THIS_COPY) return text;
    if (stays) return replace(text, specNode(stays.item) as Node, spec);
    const item = options ? `[${spec}, ${options.replace(/\r\n?|\n/g, lineEndOf(text))}]` : spec;
    const list = pluginList(text);
    return list ? append(text, list, item) : append(text, parseJsonc(text) as Node, `"plugin": [${item}]`);
  };
  const changes = config.files.map((file) => {
    const here = leaving.filter((listing) => listing.file === file);
    return { file, text: without(file === home ? placed(file.text) : file.text, here) };
  });
  const verb = !stays ? "Added to" : stays.spec === THIS_COPY ? "Already in" : `Replaced ${stays.spec} in`;
  return {
    changes,
    lines: [`${verb} ${home.path}`, ...leaving.map(({ spec, file }) => `Removed ${spec} from ${file.path}`)],
    warnings: [...droppedOptions(leaving, options), ...cautions(config).map(({ text, mend }) => `${text}. ${mend}`)],
  };
}

function planUninstall(config: Config): Plan {
  const changes = config.files.flatMap((file) => {
    const here = config.ours.filter((listing) => listing.file === file);
    return here.length > 0 ? [{ file, text: tidied(without(file.text, here), file, config) }] : [];
  });
  const lines = config.ours.map(({ spec, file }) => `Removed ${spec} from ${file.path}`);
  return { changes, lines, warnings: droppedOptions(config.ours) };
}

/** True if a file changed. */
async function carryOut(plan: (config: Config, server: Config) => Plan): Promise<boolean> {
  const attempt = async (): Promise<[Plan[], boolean]> => {
    const server = await readConfig("server");
    const plans = [plan(server, server), plan(await readConfig("tui"), server)];
    const changes = plans.flatMap((one) => one.changes).filter(({ file, text }) => text !== file.text);
    await saveSettings(changes);
    return [plans, changes.length > 0];
  };
  const [plans, changed] = await attempt().catch((cause: unknown) => {
    throw new Error(`${errorText(cause)}. No file was changed. Mend that and run this again.`, { cause });
  });
  for (const line of plans.flatMap((one) => one.lines)) await print(printable(line));
  for (const warning of plans.flatMap((one) => one.warnings)) warn(`warning: ${warning}`);
  return changed;
}

export async function install(): Promise<void> {
  if (await carryOut(planInstall)) await print(printable(`Restart OpenCode to load ${THIS_COPY}.`));
  if (THIS_COPY.includes("/_npx/")) {
    warn("warning: this copy lies in the cache of npx, which npm may clear. Install the package and run this again.");
  }
}

export async function uninstall(): Promise<void> {
  const changed = await carryOut(planUninstall);
  await print(
    changed
      ? "Restart OpenCode to unload it. Stored messages are kept."
      : "OpenCode's global config does not list peermesh.",
  );
}
