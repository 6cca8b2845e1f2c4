import { tryRealpath } from "../../../storage/paths.js";

/** Package managers that delete a release's folder on upgrade, each with its link to the current release. */
const CURRENT_LINKS: [RegExp, string][] = [
  [/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/"],
  [/\/snap\/([^/]+)\/x?\d+\//, "/snap/$1/current/"],
];

/**
 * A path to this Node that is safe to write into settings. It is not looked up on PATH, where version managers put
 * links that last only as long as one shell.
 */
export async function findStableNodePath(): Promise<string> {
  for (const [versioned, current] of CURRENT_LINKS) {
    const link = process.execPath.replace(versioned, current);
    if (link !== process.execPath && (await tryRealpath(link)) === process.execPath) return link;
  }
  return process.execPath;
}
