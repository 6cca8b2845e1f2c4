/** What a session tells those who supervise it. It is part of the registry entry, so changes reach every watcher. */
import { z } from "zod";
import { lazy } from "../util/lazy.js";

/** `input` includes cached tokens, and `output` reasoning. `cost` is in dollars, and absent if the host gives none. */
export const usage = lazy(() => z.object({ input: z.number(), output: z.number(), cost: z.number().optional() }));
export type Usage = z.infer<typeof usage>;

const cause = lazy(() => z.object({ cause: z.string(), since: z.number() }));

/** Kinds and states are plain strings, so that a later release can add some. */
export const sessionStatus = lazy(() =>
  z.object({
    /** The oldest open "permission" or "question" of this session or its subagents. A worker's prompt is on the worker. */
    prompt: cause.extend({ kind: z.string() }).optional(),
    /** The provider has refused a request, and the host will try again at `nextAt`. */
    retry: cause.extend({ nextAt: z.number().optional() }).optional(),
    /** Why the last turn failed. The next turn clears it. */
    failure: cause.optional(),
    /** The tool at work, or else the model's last words. One short line. */
    doing: z.string().optional(),
    /** Of the session and its subagents. Its workers count their own. */
    usage: usage.optional(),
    /** Since when `peermesh stop --all` keeps mail from waking it. */
    pausedAt: z.number().optional(),
    /** A worker's life cycle. `need` is set if the user has to act, and is a word such as "stalled". */
    worker: z
      .object({
        state: z.string(),
        since: z.number(),
        cause: z.string().optional(),
        need: z.string().optional(),
        /** The id of the report that its parent is still owed. If its process ends, the next one sends that. */
        report: z.string().optional(),
      })
      .optional(),
  }),
);
export type SessionStatus = z.infer<typeof sessionStatus>;
