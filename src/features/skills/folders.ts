import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { findProject } from "../../project/project.js";
import { tryRealpath } from "../../storage/paths.js";

const HOSTS = ["opencode", "tinycode"];

export function getHomeFolder(): string {
  return process.env.HOME || homedir();
}

/** `directory` and its parents up to the top of its worktree. Outside git, `directory` alone. */
export async function listProjectFolders(directory: string): Promise<string[]> {
  const { worktree } = await findProject(directory);
  const folders: string[] = [];
  for (let folder = await tryRealpath(directory); ; folder = dirname(folder)) {
    folders.push(folder);
    if (folder === worktree || folder === dirname(folder)) return folders;
  }
}

/** Lists the folders where hosts keep skills and agents, nearest first. They may not exist. */
export async function listConfigFolders(directory: string): Promise<string[]> {
  const { XDG_CONFIG_HOME, OPENCODE_CONFIG_DIR } = process.env;
  const dotted = (folder: string): string[] => HOSTS.map((host) => join(folder, `.${host}`));
  const folders = [
    ...(await listProjectFolders(directory)).flatMap(dotted),
    ...HOSTS.map((host) => resolve(XDG_CONFIG_HOME || join(getHomeFolder(), ".config"), host)),
    ...dotted(getHomeFolder()),
    ...(OPENCODE_CONFIG_DIR ? [resolve(OPENCODE_CONFIG_DIR)] : []),
  ];
  return [...new Set(folders)];
}
