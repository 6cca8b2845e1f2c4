import type { FeatureEnv, Sessions } from "../../api/feature.js";
import type { AfterCommand, Edit, ShellCommand, ToolObserver } from "../../api/tool-hooks.js";
import type { Actor } from "../../project/actor.js";
import { createRivalLookup, learnPrincipals, listPrincipals } from "../../sessions/principals.js";
import { waitAtMost } from "../../util/async.js";
import { makeRoom } from "../../util/bounded.js";
import type { Trace } from "./actions.js";

/** Less than a tool waits for a command's watchers, so a snapshot that is this quick was taken while the host waited. */
const SNAPSHOT_MS = 8000;
/** An edit that fails has no end, so its entry stays until newer ones push it out. */
const KEPT_EDITS = 256;

const keyOf = ({ sessionId, paths }: Edit): string => [sessionId, ...paths].join("\0");

/** Makes the loop bind: a session with an active trace has its edits checked, and its edits and commands recorded. */
export function observeWork(env: FeatureEnv, host: Sessions): ToolObserver {
  const loop = () => import("./actions.js");
  /** Grows as any edit or command begins or ends. */
  let editMarks = 0;
  const openEdits = new Map<string, () => Promise<void>>();

  async function createActor(sessionId: string): Promise<Actor> {
    const [{ StateFolder }, { node }] = await Promise.all([
      import("../../project/state-folder.js"),
      host.manager(),
      learnPrincipals(sessionId, (id) => host.readAncestry(id)),
    ]);
    const rival = createRivalLookup(node.registry, listPrincipals(sessionId));
    return { folder: await StateFolder.of(env.directory), sessionId, rival };
  }

  /** Lets other sessions' loops know of an edit. A subagent's or a worker's edit is its parent's too. */
  async function shareEdit(edit: Edit, trace: Trace | undefined): Promise<void> {
    const sessions = new Set([edit.sessionId, ...(trace?.record.sessions ?? [])]);
    let parent = (await host.readAncestry(edit.sessionId))?.parent;
    for (; parent; parent = (await host.readAncestry(parent))?.parent) sessions.add(parent);
    const [{ watchEdit }, actor] = await Promise.all([import("./peer-edits.js"), createActor(edit.sessionId)]);
    const end = await watchEdit(actor, env.directory, [...sessions], edit.paths);
    makeRoom(openEdits, KEPT_EDITS);
    openEdits.set(keyOf(edit), end);
  }

  async function traceOf(sessionId: string): Promise<Trace | undefined> {
    const { directory } = env;
    const [{ activeTrace }, actor] = await Promise.all([import("./trace.js"), createActor(sessionId)]);
    if (!process.env.PEERMESH_ORCHESTRATED) return activeTrace(actor, directory);
    const { orchestratedTrace } = await import("./orchestrate/mark.js");
    return (
      (await orchestratedTrace(actor, directory, process.env.PEERMESH_ORCHESTRATED)) ?? activeTrace(actor, directory)
    );
  }

  async function watchCommand({ sessionId, command, cwd }: ShellCommand): Promise<AfterCommand | undefined> {
    const trace = await traceOf(sessionId);
    if (!trace) return undefined;
    const [{ recordCommand, treeNow }, { readLine }] = await Promise.all([loop(), import("./shell-line.js")]);
    const { traceId, baseline, commands, peerEditCount } = trace.record;
    const required = commands.map((one) => one.command);
    const reading = await readLine(command, cwd, trace.workspace.root, required);
    const unproven = (why: string): string[] => [
      `The loop does not count this run: ${why}. Run it again by itself, or run: peermesh loop verify ${traceId}`,
    ];
    const marksBefore = editMarks;
    // A line that runs no required command is tied to no tree, and costs no snapshot.
    const treeBefore = reading.commands.length === 0 ? baseline : await inTime(() => treeNow(trace));
    if (!treeBefore) return async () => unproven("the working tree could not be hashed in time");

    return async (exitCode) => {
      const ended = performance.now();
      // A chain is tied to the tree after it, which is what it ran on only if nothing else wrote before the snapshot.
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

  async function inTime(snapshot: () => Promise<string>): Promise<string | undefined> {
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
      openEdits.delete(keyOf(edit));
      const trace = await traceOf(edit.sessionId);
      const objection = trace && (await (await import("./policy.js")).objectionToEdit(trace, edit.paths));
      if (!objection) await shareEdit(edit, trace);
      return objection;
    },
    async afterEdit(edit) {
      editMarks++;
      const end = openEdits.get(keyOf(edit));
      openEdits.delete(keyOf(edit));
      const trace = await traceOf(edit.sessionId);
      if (trace) await (await import("./policy.js")).recordEdit(trace, edit.paths);
      await end?.();
      return [];
    },
  };
}
