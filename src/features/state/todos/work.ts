/** Where the code of a completed todo is, as the board stores it. */
import { z } from "zod";
import type { Fields } from "../../../util/json.js";
import { lazy } from "../../../util/lazy.js";

const commitId = lazy(() => z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/));

const origin = lazy(() =>
  z.looseObject({
    /** The todo's `completed_at`. Release 0.1.0 keeps our fields when it reopens a todo, and this shows them to be stale. */
    at: z.string(),
    checkout: z.string(),
    branch: z.string().optional(),
    /** Set if the checkout is a worker's: its session, and the branch where its work lands. */
    worker: z.object({ session: z.string().optional(), target: z.string().optional() }).optional(),
    /** The first of the paths that were not committed at the time. */
    uncommitted: z.array(z.string()).optional(),
    /** `tip` had landed in `target` when that was at `commit`. */
    landing: z.object({ target: z.string(), commit: commitId, tip: commitId }).optional(),
  }),
);

const stored = lazy(() => z.object({ commit: commitId, completed_in: origin }));

export type Work = z.infer<typeof origin> & { commit: string };

export function readWork(todo: Fields): Work | undefined {
  const found = todo.completed_in ? stored.safeParse(todo).data : undefined;
  return found && { ...found.completed_in, commit: found.commit };
}

/** `landed` is left out for work in the main checkout, which has nowhere to land. */
export function writeWork(todo: Fields, { commit, ...completed_in }: Work, canLand: boolean): void {
  Object.assign(todo, { commit, completed_in, landed: canLand ? completed_in.landing !== undefined : undefined });
}

/** Removes the record of an earlier completion. Without a record, fields of these names are the caller's own. */
export function dropStaleWork(todo: Fields): void {
  const work = readWork(todo);
  if (!work || (todo.status === "completed" && todo.completed_at === work.at)) return;
  for (const field of ["commit", "landed", "completed_in"]) delete todo[field];
}

/** Undefined unless the todo was completed in a linked worktree. */
export function isLanded(todo: Fields): boolean | undefined {
  const work = todo.landed === undefined ? undefined : readWork(todo);
  return work && work.landing !== undefined;
}

/** Undefined if no todo was completed in a linked worktree. */
export function countLanded(todos: readonly Fields[]): number | undefined {
  const states = todos.map(isLanded).filter((state) => state !== undefined);
  return states.length > 0 ? states.filter(Boolean).length : undefined;
}
