/** Ends a session's turn in the process that runs it. */
import { STOP_MS, type StopResult } from "../mesh/stop.js";
import { pause } from "../util/async.js";
import { errorText } from "../util/errors.js";
import type { AgentHost } from "./host.js";
import type { Lineage } from "./lineage.js";
import type { Session } from "./session.js";

const REPEAT_MS = 1000;
const LOOK_MS = 20;

interface StopPorts {
  host: AgentHost;
  lineage: Lineage;
  /** The sessions whose turn runs, also those that are not on the mesh. */
  running: ReadonlySet<string>;
}

/** `announce` tells the features, and returns the work that they have started, which must not reject. */
export async function stopSession(
  session: Session,
  { host, lineage, running }: StopPorts,
  announce: (sessionId: string) => Promise<void>[],
): Promise<StopResult> {
  const { turn, info } = session;
  const listBusy = (): string[] => [
    ...(turn.isBusy || running.has(info.id) ? [info.id] : []),
    ...lineage.listSubagents(info.id).filter((id) => running.has(id)),
  ];
  const isWorking = (): boolean => turn.isExpected || listBusy().length > 0;
  const wasInTurn = isWorking();
  // A worker is also at work while its work is being landed.
  const wasWorking = wasInTurn || session.status.worker?.state === "working";
  const release = turn.holdWakes("it is being stopped");
  turn.callOff();
  try {
    let [isCleanedUp, failure] = [false, ""];
    void Promise.all([info.id, ...lineage.listSubagents(info.id)].flatMap(announce)).then(() => {
      isCleanedUp = true;
    });
    const interruptedAt = new Map<string, number>();
    for (const end = performance.now() + STOP_MS; performance.now() < end; await pause(LOOK_MS)) {
      if (isCleanedUp && !isWorking()) {
        await session.waker.cancelWakes();
        return { stopped: true, wasWorking, detail: wasInTurn ? "its turn has ended" : "it was not in a turn" };
      }
      // The host ignores an interrupt that comes just as a turn starts, so it is repeated.
      for (const id of listBusy()) {
        if (performance.now() < (interruptedAt.get(id) ?? -REPEAT_MS) + REPEAT_MS) continue;
        interruptedAt.set(id, performance.now());
        host.children.interrupt({ id, directory: host.directory }).catch((error: unknown) => {
          failure = ` (${errorText(error)})`;
        });
      }
    }
    const what = isWorking() ? "its turn has" : "the work that it started has";
    return { stopped: false, wasWorking, detail: `${what} not ended within ${STOP_MS / 1000} s${failure}. Try again` };
  } finally {
    release();
  }
}
