/** Who waits for whose reply, as one file for each wait, so that a peer can see that its wait would deadlock. */
import { join } from "node:path";
import { z } from "zod";
import { disk } from "../storage/disk.js";
import { withLock } from "../storage/lock/lock.js";
import { currentOwner, isDead, owner } from "../storage/owner.js";
import type { Paths } from "../storage/paths.js";
import { ignore } from "../util/errors.js";
import { lazy } from "../util/lazy.js";
import { digest } from "../util/text.js";

/** `from` has every mailbox of the asker, its own first. */
const edge = lazy(() =>
  z.object({ from: z.array(z.string()), to: z.string(), toName: z.string(), until: z.number(), owner }),
);
type Edge = z.infer<typeof edge>;
export type WaitEdge = Pick<Edge, "from" | "to" | "toName">;

function resolvePath({ waits }: Paths, asker: string, id: string): string {
  return join(waits, `${digest(24, asker, id)}.json`);
}

async function readLiveEdge(path: string): Promise<Edge | undefined> {
  const found = await disk
    .read(path)
    .then((bytes) => edge.parse(JSON.parse(String(bytes))))
    .catch(ignore("an unreadable file is removed below"));
  if (found && found.until > Date.now() && !(await isDead(found.owner))) return found;
  await disk.remove(path);
  return undefined;
}

/** The names along the path by which `last` leads to one of `goal`. */
export function findPathBack(last: WaitEdge, goal: string[], unused: Set<WaitEdge>): string[] | undefined {
  if (goal.includes(last.to)) return [];
  for (const next of unused) {
    if (!next.from.includes(last.to)) continue;
    unused.delete(next);
    const rest = findPathBack(next, goal, unused);
    if (rest) return [last.toName, ...rest];
  }
  return undefined;
}

/** Records the wait, unless it would close a cycle: then it gives the names of the others in that cycle. */
export async function beginWait(paths: Paths, id: string, wait: Omit<Edge, "owner">): Promise<string[] | undefined> {
  await disk.makeFolder(paths.waits);
  return withLock(join(paths.waits, "lock"), async () => {
    const names = (await disk.list(paths.waits)).filter((name) => name.endsWith(".json"));
    const edges = await Promise.all(names.map((name) => readLiveEdge(join(paths.waits, name))));
    const cycle = findPathBack(wait, wait.from, new Set(edges.flatMap((one) => one ?? [])));
    const text = JSON.stringify({ ...wait, owner: await currentOwner() });
    if (!cycle) await disk.write(resolvePath(paths, wait.from[0] ?? "", id), text, { sync: false });
    return cycle;
  });
}

/** The one who replies calls it too, since its next question may come before the asker has stopped waiting. */
export function endWait(paths: Paths, asker: string, id: string): Promise<void> {
  return disk.remove(resolvePath(paths, asker, id)).catch(ignore("the wait expires by itself"));
}
