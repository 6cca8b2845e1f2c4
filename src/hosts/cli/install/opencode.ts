import type { Node } from "jsonc-parser";
import { print, warn } from "../../../api/cli-output.js";
import { makePrintable } from "../../../util/text.js";
import { checkHost } from "../doctor/host.js";
import { append, detectLineEnd, findMember, parseJsonc, remove, replace, sliceSource } from "./jsonc.js";
import {
  type Config,
  chooseFolder,
  configFolders,
  findPluginList,
  findSpecNode,
  type Key,
  type Listing,
  listCautions,
  listReaders,
  type Place,
  readConfig,
} from "./opencode-config.js";
import { THIS_COPY } from "./plugin-spec.js";
import { type Change, changeSettings, type SettingsFile } from "./settings-file.js";

/** OpenCode moves these from the server config to a new tui.json, unless there is a file of that name. */
const OLD_TUI_KEYS = ["theme", "keybinds", "tui"];

interface Plan {
  changes: Change[];
  lines: string[];
  warnings: string[];
}

/** The file for a new list: the one that `opencode plugin -g` adds to, so that no list later replaces another. */
function chooseFirstFile({ side, files }: Config, server: Config): SettingsFile {
  const [json, jsonc] = files.slice(-2) as [SettingsFile, SettingsFile];
  if (json.bytes || jsonc.bytes) return json.bytes ? json : jsonc;
  const hasOldKeys = server.files.some(({ text }) => OLD_TUI_KEYS.some((key) => findMember(parseJsonc(text), key)));
  return side === "tui" && hasOldKeys ? jsonc : json;
}

/** Removes an empty list, unless it holds a comment or overrides an earlier list. */
function removeEmptyList(text: string, { file, key }: Place, { files }: Config): string {
  const list = findPluginList(text, key);
  if (!list?.parent || !/^"plugins?"\s*:\s*\[\s*\]$/.test(sliceSource(text, list.parent))) return text;
  const rest = remove(text, list);
  const earlier = key === "plugin" ? files.slice(0, files.indexOf(file)).map((other) => other.text) : [];
  return [rest, ...earlier].some((other) => findPluginList(other, key)) ? text : rest;
}

/** Removes the listings of `file` from its `text`. `tidy` names the lists that are removed when they become empty. */
function removeListings(file: SettingsFile, text: string, listings: Listing[], tidy: Key[], config: Config): string {
  const here = listings.filter((listing) => listing.file === file);
  let rest = text;
  for (const { key, index } of here.toReversed())
    rest = remove(rest, findPluginList(rest, key)?.children?.[index] as Node);
  for (const place of here) if (tidy.includes(place.key)) rest = removeEmptyList(rest, place, config);
  return rest;
}

function readOptionsText({ file, options }: Listing): string | undefined {
  return options && sliceSource(file.text, options).replace(/\r\n?/g, "\n");
}

function describeRemoval({ spec, key, file }: Listing): string {
  return `Removed ${spec} from "${key}" in ${file.path}`;
}

function describeDroppedOptions(listings: Listing[], kept?: string): string[] {
  return listings
    .filter((listing) => listing.options && readOptionsText(listing) !== kept)
    .map((listing) => `these options went with their entry in ${listing.file.path}: ${readOptionsText(listing)}`);
}

function addEntry(text: string, key: Key, options: string | undefined): string {
  const spec = JSON.stringify(THIS_COPY);
  const pair = key === "plugin" ? `[${spec}, ${options}]` : `{ "package": ${spec}, "options": ${options} }`;
  const item = options ? pair.replaceAll("\n", detectLineEnd(text)) : spec;
  const list = findPluginList(text, key);
  return list ? append(text, list, item) : append(text, parseJsonc(text) as Node, `"${key}": [${item}]`);
}

/** Usually one place. Version 2 finds the TUI entry by itself, but needs a server entry outside config.json. */
function choosePlaces(config: Config, server: Config, donor: Listing | undefined): Place[] {
  const file = (donor?.readBy.includes(1) ? donor.file : config.leading) ?? chooseFirstFile(config, server);
  const home: Place = { file, key: "plugin" };
  if (config.side === "tui" || listReaders("server", home).includes(2)) return [home];
  const forVersion2 = config.ours.findLast(({ readBy }) => readBy.includes(2))?.file ?? chooseFirstFile(config, server);
  return [home, { file: forVersion2, key: "plugins" }];
}

function planInstall(config: Config, server: Config): Plan {
  // What version 2 copied from tui.json does no harm while it names this copy.
  const ours = config.ours.filter(
    ({ key, spec }) => !(config.side === "tui" && key === "plugins" && spec === THIS_COPY),
  );
  const donor = ours.filter(({ options }) => options).at(-1) ?? ours.filter(({ readBy }) => readBy.includes(1)).at(-1);
  const options = donor && readOptionsText(donor);
  const homes = choosePlaces(config, server, donor).map(({ file, key }) => {
    const here = ours.filter((one) => one.file === file && one.key === key && one.readBy.length > 0);
    return { file, key, stays: here.filter((one) => readOptionsText(one) === options).at(-1) };
  });
  const leaving = ours.filter((listing) => !homes.some(({ stays }) => stays === listing));

  const placeEntry = (file: SettingsFile): string => {
    const home = homes.find((one) => one.file === file);
    if (!home || home.stays?.spec === THIS_COPY) return file.text;
    if (home.stays) return replace(file.text, findSpecNode(home.stays.item) as Node, JSON.stringify(THIS_COPY));
    return addEntry(file.text, home.key, options);
  };
  const cautions = listCautions(config).map(({ text, mend }) => `${text}. ${mend}`);
  const arrivals = homes.map(({ file, stays }) => {
    const verb = !stays ? "Added to" : stays.spec === THIS_COPY ? "Already in" : `Replaced ${stays.spec} in`;
    return `${verb} ${file.path}`;
  });
  return {
    changes: config.files.map((file) => ({
      file,
      text: removeListings(file, placeEntry(file), leaving, ["plugins"], config),
    })),
    lines: [...arrivals, ...leaving.map(describeRemoval)],
    warnings: [...describeDroppedOptions(leaving, options), ...cautions],
  };
}

function planUninstall(config: Config): Plan {
  const changes = config.files.map((file) => ({
    file,
    text: removeListings(file, file.text, config.ours, ["plugin", "plugins"], config),
  }));
  const lines = config.ours.map(describeRemoval);
  return { changes, lines, warnings: describeDroppedOptions(config.ours) };
}

/** Plans both sides of one config folder, and writes nothing. */
export async function planFolder(folder: string, plan = planInstall): Promise<Plan> {
  const server = await readConfig("server", folder);
  const plans = [plan(server, server), plan(await readConfig("tui", folder), server)];
  return {
    changes: plans.flatMap(({ changes }) => changes),
    lines: plans.flatMap(({ lines }) => lines),
    warnings: plans.flatMap(({ warnings }) => warnings),
  };
}

/** True if a file changed. */
async function applyChanges(folders: string[], plan: typeof planInstall): Promise<boolean> {
  const plans: Plan[] = [];
  const planChanges = async (): Promise<Change[]> => {
    for (const folder of folders) plans.push(await planFolder(folder, plan));
    return plans.flatMap((one) => one.changes);
  };
  const changed = await changeSettings(planChanges());
  for (const line of plans.flatMap((one) => one.lines)) await print(makePrintable(line));
  for (const warning of plans.flatMap((one) => one.warnings)) warn(`warning: ${warning}`);
  return changed.length > 0;
}

export async function installInOpenCode(): Promise<void> {
  const { finding, major } = await checkHost();
  if (await applyChanges([await chooseFolder(major)], planInstall))
    await print(makePrintable(`Restart OpenCode to load ${THIS_COPY}.`));
  if (finding.level === "broken") warn(`warning: ${finding.text}. ${finding.mend}`);
}

export async function uninstallFromOpenCode(): Promise<void> {
  const changed = await applyChanges(configFolders(), planUninstall);
  await print(
    changed
      ? "Restart OpenCode to unload it. Stored messages are kept."
      : "OpenCode's global config does not list peermesh.",
  );
}
