/**
 * A lock on disk is a folder that holds one file, the claim, named for its owner plus a nonce. It holds the path of
 * the owner's socket, if there is one.
 *
 * The folder is built aside and renamed into place, which succeeds only where there is no folder or an empty one.
 * A claim is unlinked by its exact name, by its owner or by someone with proof of the owner's death. No name is
 * used twice, so however late that unlink comes, it cannot hit a successor.
 */
import { randomBytes } from "node:crypto";
import { mkdir, readFile, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorText, explainFullDisk, ignore, tolerate } from "../../util/errors.js";
import { disk } from "../disk.js";
import { currentOwner, isDead, type Owner } from "../owner.js";

// Every version starts a claim with this prefix. One that we cannot read further counts as alive.
const CLAIM_PREFIX = "owner.";
const CLAIM = /^owner\.v1\.(\d+)\.([\w-]*)\.([\w-]*)\.([\w-]*)\.(?:\w+\.(\w+))?/;
const ASIDE_PREFIX = ".aside.";
const MAX_ROUNDS = 8;

export async function createClaim(): Promise<string> {
  const { pid, start, boot, namespace, machine } = await currentOwner();
  return `${CLAIM_PREFIX}v1.${pid}.${start}.${boot}.${namespace}.${randomBytes(8).toString("hex")}.${machine}`;
}

async function readOwner(folder: string, claim: string): Promise<Owner | undefined> {
  const [, pid, start = "", boot = "", namespace = "", machine] = CLAIM.exec(claim) ?? [];
  if (pid === undefined) return undefined;
  const path = join(folder, claim);
  // The claim may be gone by now, or be another user's. Without these two values the owner counts as alive longer.
  const [socket, stats] = await Promise.all([readFile(path, "utf8"), stat(path)]).catch(() => []);
  return { pid: Number(pid), start, boot, namespace, machine, socket, seenAt: stats?.mtimeMs };
}

async function isAbandoned(folder: string, claim: string): Promise<boolean> {
  const owner = await readOwner(folder, claim);
  return owner !== undefined && (await isDead(owner));
}

export async function findHolder(path: string): Promise<Owner | undefined> {
  const claim = (await disk.list(path)).find((name) => CLAIM.test(name));
  return claim === undefined ? undefined : readOwner(path, claim);
}

const swept = new Set<string>();

/** Removes what processes left in `parent` when they were killed while building a lock. */
async function sweep(parent: string): Promise<void> {
  swept.add(parent);
  for (const name of await disk.list(parent)) {
    if (name.startsWith(ASIDE_PREFIX) && (await isAbandoned(join(parent, name), name.slice(ASIDE_PREFIX.length)))) {
      await rm(join(parent, name), { recursive: true, force: true });
    }
  }
}

/** Clears dead claims and stray files. False if a live claim remains. */
async function removeDeadClaims(path: string): Promise<boolean> {
  for (const name of await disk.list(path)) {
    if (name.startsWith(CLAIM_PREFIX) && !(await isAbandoned(path, name))) return false;
    await disk.remove(join(path, name)).catch((cause: unknown) => {
      throw new Error(`the lock ${path} is blocked by ${name} inside it (${errorText(cause)}). Remove that.`, {
        cause,
      });
    });
    swept.delete(dirname(path));
  }
  return true;
}

async function install(path: string, claim: string): Promise<boolean> {
  const aside = join(dirname(path), ASIDE_PREFIX + claim);
  let installed: boolean | undefined;
  await mkdir(aside, 0o700);
  try {
    await writeFile(join(aside, claim), (await currentOwner()).socket ?? "", { mode: 0o600 });
    const moved = rename(aside, path).then(() => true);
    installed = await tolerate(moved, "ENOTEMPTY", "EEXIST");
    return installed ?? false;
  } finally {
    if (!installed) await rm(aside, { recursive: true, force: true }).catch(ignore("a later sweep removes it"));
  }
}

/** False when a live owner has the lock. */
export async function takeLock(path: string, claim: string): Promise<boolean> {
  // A process that wins the rename may have released the lock, or died, by the time we look again.
  for (let round = 0; round < MAX_ROUNDS && (await removeDeadClaims(path)); round++) {
    if (!swept.has(dirname(path))) await sweep(dirname(path)).catch(ignore("leftovers do not block the lock"));
    if (await install(path, claim).catch(explainFullDisk(dirname(path)))) return true;
  }
  return false;
}

export async function releaseLock(path: string, claim: string): Promise<void> {
  await disk.remove(join(path, claim));
  await rmdir(path).catch(ignore("the lock is free already, and a new owner may be using the folder"));
}
