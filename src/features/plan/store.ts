/** Each session's open plan on disk, so that it outlasts the host's process. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { owner } from "../../storage/owner.js";
import { errorText, tolerate } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";

/** `written` is the digest of what we last wrote to the file. */
const draft = z.object({ file: z.string(), planner: z.string().optional(), written: z.string().optional() });
/** What the planner was asked and has not answered yet. `owner` is the process that waits for the answer. */
const request = draft.extend({ planner: z.string(), id: z.string(), text: z.string(), owner });
const openPlan = z
  .object({ draft: draft.optional(), request: request.optional() })
  .refine((plan) => plan.draft ?? plan.request);

export type Draft = z.infer<typeof draft>;
export type PlannerRequest = z.infer<typeof request>;
export type OpenPlan = z.infer<typeof openPlan>;

function parse(bytes: Buffer): OpenPlan | undefined {
  try {
    return openPlan.parse(JSON.parse(bytes.toString()));
  } catch {
    // `read` reports the damage.
    return undefined;
  }
}

export class PlanStore {
  constructor(private readonly folder: string) {}

  async listSessions(): Promise<string[]> {
    return (await disk.list(this.folder)).flatMap((name) => /^([\w-]+)\.json$/.exec(name)?.[1] ?? []);
  }

  /** Undefined if it is missing or damaged. It changes nothing. */
  async peek(sessionId: string): Promise<OpenPlan | undefined> {
    const bytes = await disk.read(this.locate(sessionId));
    return bytes && parse(bytes);
  }

  /** Sets a damaged file aside and throws, so the next call finds no plan. */
  async read(sessionId: string): Promise<OpenPlan> {
    const path = this.locate(sessionId);
    const bytes = await disk.read(path).catch((cause: unknown) => {
      throw new Error(`${path} cannot be read: ${errorText(cause)}. Make it readable, or remove it.`, { cause });
    });
    const plan = bytes ? parse(bytes) : {};
    if (plan) return plan;
    const kept = `${path}.damaged-${nonce(4)}`;
    await disk.rename(path, kept);
    throw new Error(
      `the stored state of this session's plan is damaged, and is kept as ${kept}. The plan's file is unchanged: open it with /plan:FILE show.`,
    );
  }

  async write(sessionId: string, plan: OpenPlan): Promise<void> {
    const path = this.locate(sessionId);
    if (!plan.draft && !plan.request) return disk.remove(path);
    await disk.makeFolder(this.folder);
    await writeAtomic(path, `${JSON.stringify(plan)}\n`);
  }

  async readAgeMs(sessionId: string): Promise<number> {
    const stats = await tolerate(stat(this.locate(sessionId)), "ENOENT");
    return stats ? Date.now() - stats.mtimeMs : 0;
  }

  private locate(sessionId: string): string {
    return join(this.folder, `${encodeURIComponent(sessionId)}.json`);
  }
}
