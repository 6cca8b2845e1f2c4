/** The plugin's options in OpenCode's config, for commands that must act as a session would. */
import { readFile } from "node:fs/promises";
import { dirname, join, relative, resolve, sep } from "node:path";
import { getNodeValue } from "jsonc-parser";
import type { CliHost } from "../../api/feature.js";
import { readOptions } from "../../mesh/options.js";
import { findGitDir, findProject } from "../../project/project.js";
import { expandHome, tryRealpath } from "../../storage/paths.js";
import { configFolders, type Listing, readConfig } from "./install/opencode-config.js";
import { expandEnv } from "./install/plugin-spec.js";

const FILE_REFERENCE = /\{file:([^}]+)\}/g;

/** `{env:NAME}` is filled in as OpenCode does. A value with a `{file:…}` that is not in `files` is left out. */
export function readListedOptions({ options }: Listing, files = new Map<string, string>()): unknown {
  const fill = (_: string, value: unknown): unknown => {
    if (typeof value !== "string") return value;
    if ([...value.matchAll(FILE_REFERENCE)].some(([reference]) => !files.has(reference))) return undefined;
    return expandEnv(value.replace(FILE_REFERENCE, (reference) => files.get(reference) ?? ""));
  };
  return options && JSON.parse(JSON.stringify(getNodeValue(options)), fill);
}

async function readReferencedFiles({ file, options }: Listing): Promise<Map<string, string>> {
  const references = [...JSON.stringify(options ? getNodeValue(options) : "").matchAll(FILE_REFERENCE)];
  const texts = references.map(async ([reference, path = ""]) => {
    const text = await readFile(resolve(dirname(file.path), expandHome(expandEnv(path))), "utf8");
    return [reference, text.trim()] as const;
  });
  return new Map(await Promise.all(texts));
}

/** From the top of the project down to `directory`. They are the main checkout's, so no branch chooses its own check. */
async function listProjectFolders(directory: string): Promise<string[]> {
  const { root, worktree } = await findProject(directory);
  const top = (await findGitDir(root)) ? root : worktree;
  const parts = relative(worktree, await tryRealpath(directory))
    .split(sep)
    .filter(Boolean);
  const folders = [top, ...parts.map((_, index) => join(top, ...parts.slice(0, index + 1)))];
  return [...folders, ...folders.map((folder) => join(folder, ".opencode"))];
}

/** The last entry wins whole, so a project's entry replaces the global one. */
export const readPluginOptions: CliHost["readPluginOptions"] = async (directory) => {
  const folders = [...configFolders(), ...(await listProjectFolders(directory))];
  const configs = await Promise.all(folders.map((folder) => readConfig("server", folder)));
  const listing = configs.flatMap(({ ours }) => ours).findLast(({ readBy }) => readBy.length > 0);
  const given = listing && readListedOptions(listing, await readReferencedFiles(listing));
  const { options, problems } = readOptions(given, { ...process.env, PEERMESH_NAME: undefined });
  return { options, problems: listing ? problems.map((problem) => `${listing.file.path}: ${problem}`) : [] };
};
