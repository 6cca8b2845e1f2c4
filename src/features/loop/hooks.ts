import type { FeatureEnv, Sessions } from "../../api/feature.js";
import type { AfterCommand, Edit, ShellCommand, ToolObserver } from "../../api/tool-hooks.js";
import type { Actor } from "../../project/actor.js";
import { createOtherSessionLookup, learnPrincipals, listPrincipals } from "../../sessions/principals.js";
import { waitAtMost } from "../../util/async.js";
import { makeRoom } from "../../util/bounded.js";
import type { Trace } from "./traces/trace.js";

/** Shorter than the time a tool waits for its hooks, so a snapshot that is this quick ends before the host goes on. */
const SNAPSHOT_MS = 8000;
/** A failed edit never reaches `afterEdit`, so its entry stays until newer ones push it out. */
const KEPT_EDITS = 256;

const toKey = ({ sessionId, paths }: Edit): string => [sessionId, ...paths].join("\0");

/** Enforces the loop: checks the edits of a session with an active trace, and records its edits and commands. */
export function observeWork(env: FeatureEnv, host: Sessions): ToolObserver {
  /** Goes up by one whenever an edit or a command begins or ends. */
  let editMarks = 0;
  const openEdits = new Map<string, () => Promise<void>>();

  async function createActor(sessionId: string): Promise<Actor> {
    const [{ StateFolder }, { node }] = await Promise.all([
      import("../../project/state-folder.js"),
      host.manager(),
      learnPrincipals(sessionId, (id) => host.readAncestry(id)),
    ]);
    const findOtherName = createOtherSessionLookup(node.registry, listPrincipals(sessionId));
    return { folder: await StateFolder.of(env.directory), sessionId, findOtherName };
  }

  /** Lets other sessions' loops know of an edit. A subagent's or a worker's edit is its parent's too. */
  async function shareEdit(edit: Edit, trace: Trace | undefined): Promise<void> {
    const sessions = new Set([edit.sessionId, ...(trace?.record.sessions ?? [])]);
    let parent = (await host.readAncestry(edit.sessionId))?.parent;
    for (; parent; parent = (await host.readAncestry(parent))?.parent) sessions.add(parent);
    const [{ watchEdit }, actor] = await Promise.all([import("./traces/peer-edits.js"), createActor(edit.sessionId)]);
    const end = await watchEdit(actor, env.directory, [...sessions], edit.paths);
    makeRoom(openEdits, KEPT_EDITS);
    openEdits.set(toKey(edit), end);
  }

  async function findTrace(sessionId: string): Promise<Trace | undefined> {
    const { directory } = env;
    const [{ activeTrace }, actor] = await Promise.all([import("./traces/trace.js"), createActor(sessionId)]);
    if (!process.env.PEERMESH_ORCHESTRATED) return activeTrace(actor, directory);
    const { findOrchestratedTrace } = await import("./orchestrate/mark.js");
    const orchestrated = await findOrchestratedTrace(actor, directory, process.env.PEERMESH_ORCHESTRATED);
    return orchestrated ?? activeTrace(actor, directory);
  }

  async function watchCommand({ sessionId, command, cwd }: ShellCommand): Promise<AfterCommand | undefined> {
    const trace = await findTrace(sessionId);
    if (!trace) return undefined;
    const { readTraceLine, recordCommand, snapshotTree } = await import("./evidence/runs.js");
    const { traceId, baseline, peerEditCount } = trace.record;
    const reading = await readTraceLine(trace, command, cwd);
    const unproven = (why: string): string[] => [
      `The loop does not count this run: ${why}. Run it again by itself, or run: peermesh loop verify ${traceId}`,
    ];
    const marksBefore = editMarks;
    // A line that runs no required command proves nothing, so it needs no snapshot.
    const treeBefore = reading.commands.length === 0 ? baseline : await snapshotInTime(() => snapshotTree(trace));
    if (!treeBefore) return async () => unproven("the working tree could not be hashed in time");

    return async (exitCode) => {
      const ended = performance.now();
      // A chain counts for the snapshot taken after it. That is right only if nothing else wrote in between.
      const isOvertaken = (): boolean =>
        reading.commands.length > 0 &&
        !reading.isPure &&
        (editMarks !== marksBefore ||
          // Sessions of other processes are known only from the stored trace.
          trace.record.peerEditCount !== peerEditCount ||
          performance.now() - ended > SNAPSHOT_MS);
      if (!isOvertaken()) {
        await recordCommand(trace, { command, cwd, exitCode, treeBefore });
        if (!isOvertaken()) return [];
      }
      await recordCommand(trace, { command, cwd, exitCode: undefined, treeBefore });
      return unproven("files may have been edited meanwhile");
    };
  }

  async function snapshotInTime(snapshot: () => Promise<string>): Promise<string | undefined> {
    let tree: string | undefined;
    const take = async (): Promise<void> => {
      tree = await snapshot();
    };
    await waitAtMost(SNAPSHOT_MS, env.guard("a command went ahead unobserved", take));
    return tree;
  }

  return {
    async beforeCommand(command) {
      editMarks++;
      const after = await watchCommand(command);
      return async (exitCode) => {
        const notes = await after?.(exitCode);
        editMarks++;
        return notes ?? [];
      };
    },
    async beforeEdit(edit) {
      editMarks++;
      openEdits.delete(toKey(edit));
      const trace = await findTrace(edit.sessionId);
      const objection = trace && (await (await import("./verdict/policy.js")).checkEdit(trace, edit.paths));
      if (!objection) await shareEdit(edit, trace);
      return objection;
    },
    async afterEdit(edit) {
      editMarks++;
      const end = openEdits.get(toKey(edit));
      openEdits.delete(toKey(edit));
      const trace = await findTrace(edit.sessionId);
      if (trace) await (await import("./verdict/policy.js")).recordEdit(trace, edit.paths);
      await end?.();
      return [];
    },
  };
}
