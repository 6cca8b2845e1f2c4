/** A worker's landing order on disk, so that `land` outlasts the host's process. */
import { z } from "zod";
import { mailboxId } from "../../mailbox/id.js";
import { rule } from "../../sessions/child-sessions.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { Paths } from "../../storage/paths.js";
import { lazy } from "../../util/lazy.js";
import type { LandingRights } from "./landing-rights.js";
import { landingOrders } from "./shared.js";
import { wasStartedToLand } from "./worktree.js";

const stored = lazy(() =>
  z.object({
    rules: z.array(rule),
    commands: z.array(z.string()),
    directory: z.string(),
    top: z.string(),
    options: z.object({
      landCheck: z.string().optional(),
      landTimeoutMs: z.number(),
      worktreeSetup: z.string().optional(),
    }),
  }),
);

/** The rights stay out of the repository, where the worker's edit tools could widen them. */
export async function storeOrder(paths: Paths, sessionId: string, rights: LandingRights): Promise<void> {
  const id = mailboxId("session", sessionId);
  await disk.makeFolder(paths.mailbox(id).folder);
  await writeAtomic(paths.landingOrder(id), `${JSON.stringify(rights)}\n`);
}

/** Does nothing for a worker that has its order, never had one, or whose worktree is gone. */
export async function restoreOrder(storageDir: string, sessionId: string, directory: string): Promise<void> {
  if (landingOrders.has(sessionId)) return;
  const path = new Paths(storageDir).landingOrder(mailboxId("session", sessionId));
  const bytes = await disk.read(path);
  if (!bytes || !(await wasStartedToLand(directory)) || landingOrders.has(sessionId)) return;
  try {
    landingOrders.set(sessionId, { rights: stored.parse(JSON.parse(bytes.toString())), repairs: 0 });
  } catch (cause) {
    throw new Error(`${path} is damaged. Land the work with land_work.`, { cause });
  }
}
