/** What is kept of a CLI worker between its turns. The CLI keeps the conversation itself. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { mailboxId } from "../../mailbox/id.js";
import { rule, WORKER_CLIS } from "../../sessions/child-sessions.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import type { Paths } from "../../storage/paths.js";
import { tolerate } from "../../util/errors.js";
import { lazy } from "../../util/lazy.js";

const workerRecord = lazy(() =>
  z.object({
    id: z.string(),
    cli: z.enum(WORKER_CLIS),
    title: z.string(),
    parent: z.string(),
    model: z.string().optional(),
    rules: z.array(rule),
    /** Hashes of the project's settings for its CLI at its first run, by path. */
    projectFiles: z.record(z.string(), z.string()).optional(),
    /** Its first prompt, until the model has answered that. */
    task: z.string().optional(),
    /** The CLI's own id and file. Set once the model has answered, because only then is there something to resume. */
    conversation: z.object({ id: z.string(), file: z.string().optional() }).optional(),
    /** Transcript keys of the unseen mail that the CLI has been given. */
    handed: z.array(z.string()).default([]),
    usage: z.object({ input: z.number(), output: z.number(), cost: z.number().optional() }).optional(),
    answer: z.string().optional(),
  }),
);
export type WorkerRecord = z.infer<typeof workerRecord>;

/** It is inside the worker's mailbox, and so is cleaned up with that. */
export function findWorkerFolder(paths: Paths, id: string): string {
  return paths.cliWorker(mailboxId("session", id));
}

export async function readWorker(paths: Paths, id: string): Promise<WorkerRecord | undefined> {
  const file = join(findWorkerFolder(paths, id), "worker.json");
  const text = await tolerate(readFile(file, "utf8"), "ENOENT");
  if (text === undefined) return undefined;
  try {
    return workerRecord.parse(JSON.parse(text));
  } catch (cause) {
    throw new Error(`${file} is damaged, so that worker cannot go on. Start another one.`, { cause });
  }
}

export async function writeWorker(paths: Paths, record: WorkerRecord): Promise<void> {
  const folder = findWorkerFolder(paths, record.id);
  await disk.makeFolder(folder);
  await writeAtomic(join(folder, "worker.json"), JSON.stringify(record));
}
