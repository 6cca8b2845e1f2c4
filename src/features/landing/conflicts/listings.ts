/** All paths of a commit, read once, so that the first edit of each file needs no git process. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { git } from "../../../project/git.js";
import { NO_GIT_LOCATION } from "../../../project/worktrees/repository.js";
import { tolerate } from "../../../util/errors.js";
import { Memo } from "./memo.js";
import type { Side } from "./trees.js";

/** About 40,000 files. A listing is about as large as the index. */
const MAX_INDEX_BYTES = 4 << 20;
export const KEPT_LISTINGS = 8;

const listings = new Memo<Buffer | undefined>(KEPT_LISTINGS);

/** Undefined if the repository is too large for that. */
export function readListing(side: Side, commit: string): Promise<Buffer | undefined> {
  return listings.get([commit], async () => {
    const index = await tolerate(stat(join(side.gitDir, "index")), "ENOENT");
    if (!index || index.size > MAX_INDEX_BYTES) return undefined;
    return git(side.path, ["ls-tree", "-r", "-t", "-z", commit], { env: NO_GIT_LOCATION });
  });
}

/** The id of a file or folder. Each row is "mode type id", a tab, and a path that may hold tabs too. */
export function findId(listing: Buffer, path: string): string | undefined {
  const ending = `\t${path}\0`;
  for (let at = listing.indexOf(ending); at >= 0; at = listing.indexOf(ending, at + 1)) {
    const start = listing.toString("latin1", listing.lastIndexOf(0, at) + 1, at);
    if (!start.includes("\t")) return start.split(" ")[2];
  }
  return undefined;
}
