/** Each worker's assignment. It goes through the host and not as mail, so it is kept here for `peermesh log`. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { writeAtomic } from "../storage/atomic-file.js";
import { disk } from "../storage/disk.js";
import type { Paths } from "../storage/paths.js";
import { tolerate } from "../util/errors.js";
import { parseJson } from "../util/json.js";

/** An assignment is written before its worker's mailbox exists. */
const GRACE_MS = 60 * 60_000;

const peer = z.object({ id: z.string(), name: z.string() });
const assignment = z.object({
  from: peer,
  to: peer,
  text: z.string(),
  sentAt: z.number().min(0).max(8e15),
  seen: z.boolean().optional(),
});
export type Assignment = z.infer<typeof assignment>;

export const resolveAssignmentsFolder = ({ root }: Paths): string => join(root, "assignments");

/** Also removes the assignments whose worker's mailbox has been cleared. */
export async function writeAssignment(paths: Paths, value: Assignment): Promise<void> {
  const folder = resolveAssignmentsFolder(paths);
  await disk.makeFolder(folder);
  await writeAtomic(join(folder, value.to.id), JSON.stringify(value), { sync: false });
  const mailboxes = new Set(await disk.list(paths.mailboxes));
  for (const name of (await disk.list(folder)).filter((id) => !mailboxes.has(id))) {
    const stats = await tolerate(stat(join(folder, name)), "ENOENT");
    if (stats && Date.now() - stats.mtimeMs > GRACE_MS) await disk.remove(join(folder, name));
  }
}

/** Undefined for a mailbox that is no worker's. */
export async function readAssignment(paths: Paths, mailbox: string): Promise<Assignment | undefined> {
  const path = join(resolveAssignmentsFolder(paths), mailbox);
  const bytes = await disk.read(path);
  return bytes && assignment.safeParse(await parseJson(bytes.toString(), path)).data;
}

/** Does nothing for a worker of a release that kept no assignment. */
export async function markAssignmentSeen(paths: Paths, mailbox: string): Promise<void> {
  const found = await readAssignment(paths, mailbox);
  if (found && !found.seen) await writeAssignment(paths, { ...found, seen: true });
}
