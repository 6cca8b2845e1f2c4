import type { Trace } from "../loop/index.js";
import { atMost } from "../mesh/ports.js";
import { learnLine, lineOf, rivalsIn } from "../team/reservation-peers.js";
import type { Liaison } from "./liaison.js";
import type { AfterCommand, ShellCommand, Watcher } from "./tool-watcher.js";

/** Less than a tool waits for a command's watchers, so a snapshot that is this quick was taken while the host waited. */
const SNAPSHOT_MS = 8000;

/** Makes the loop bind: a session with an active trace has its edits checked, and its edits and commands recorded. */
export function loopWatcher(liaison: Liaison): Watcher {
  const { lodger } = liaison;
  const loop = () => import("../loop/index.js");
  /** Grows as any edit begins or ends. */
  let editMarks = 0;

  async function traceOf(sessionId: string): Promise<Trace | undefined> {
    const { directory } = liaison.contextOf(sessionId);
    const [{ activeTrace }, { StateFolder }, { station }] = await Promise.all([
      import("../loop/trace.js"),
      import("../state/folder.js"),
      lodger.office(),
      learnLine(sessionId, (id) => liaison.kinOf(id)),
    ]);
    const rival = rivalsIn(station.registry, lineOf(sessionId));
    const actor = { folder: await StateFolder.of(directory), sessionId, rival };
    if (!process.env.PEERMESH_ORCHESTRATED) return activeTrace(actor, directory);
    const { orchestratedTrace } = await import("../loop/orchestrated.js");
    return (
      (await orchestratedTrace(actor, directory, process.env.PEERMESH_ORCHESTRATED)) ?? activeTrace(actor, directory)
    );
  }

  async function beforeCommand({ sessionId, command, cwd }: ShellCommand): Promise<AfterCommand | undefined> {
    const trace = await traceOf(sessionId);
    if (!trace) return undefined;
    const [{ recordCommand, treeNow }, { readLine }] = await Promise.all([loop(), import("../loop/shell-line.js")]);
    const { traceId, baseline, commands } = trace.record;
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
        (editMarks !== marksBefore || performance.now() - ended > SNAPSHOT_MS);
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
    await atMost(SNAPSHOT_MS, lodger.guard("a command went ahead unobserved", take));
    return tree;
  }

  return {
    beforeCommand,
    async beforeEdit({ sessionId, paths }) {
      editMarks++;
      const trace = await traceOf(sessionId);
      return trace && (await import("../loop/policy.js")).objectionToEdit(trace, paths);
    },
    async afterEdit({ sessionId, paths }) {
      editMarks++;
      const trace = await traceOf(sessionId);
      if (trace) await (await import("../loop/policy.js")).recordEdit(trace, paths);
      return [];
    },
  };
}
