/** A worker's life cycle, as pure rules. Its status, its reports and what it may hold all follow from them. */

/** Who or what stops a worker. `cause` completes "because …". */
export interface Stop {
  by: "parent" | "user" | "budget" | "deletion" | "removal";
  cause?: string;
}

export interface Wait {
  on: "job" | "todo";
  cause: string;
}

/** What is known of a turn that is over. */
export interface Ending {
  stop?: Stop;
  /** Why the turn ended early, as a phrase that follows "Your worker". */
  failure?: string;
  /** The user refused a permission or a question, and the worker has written nothing since. */
  refused?: boolean;
  /** False if the provider cut off the model's latest answer. Unset until that answer has come to its end. */
  isWhole?: boolean;
  /** The model has written text since its last tool call. */
  hasLastWord?: boolean;
}

type RestState = "waiting for job" | "waiting for todo" | "finished" | "failed" | "stopped" | "cut off";
export type State = RestState | "working" | "waiting for provider" | "waiting for its turn" | "needs user";

export interface Outcome {
  state: RestState;
  /** Follows "Your worker". */
  phrase: string;
  cause?: string;
}

export interface Life {
  /** The id of its latest turn. */
  turn?: string;
  /** Unset from the start of a turn until its outcome is known, which includes the landing. */
  outcome?: Outcome;
  /** Why its landing gave up. */
  unlanded?: string;
  prompt?: string;
  retry?: string;
  stall?: string;
  /** Mail would wake it, but its parent has too many workers at work. */
  isQueued?: boolean;
  /** The parent hears of each kind of delay once in a turn. */
  told?: ("retry" | "stall")[];
}

export type LifeEvent =
  | { type: "turnStarted"; turn: string }
  /** The host's open prompt and refused request, if any. A retry that comes soon is not worth a message. */
  | { type: "observed"; prompt?: string; retry?: { cause: string; isLong: boolean } }
  | { type: "stalled"; cause: string }
  | { type: "progressed" }
  | { type: "queued" | "unqueued" }
  | { type: "settled"; turn: string; ending: Ending; wait?: Wait; unlanded?: string; hasLanded?: boolean }
  /** What it waited for will not wake it any more. */
  | { type: "waitEnded"; ending: Ending }
  /** Between turns. A stop during a turn is a part of that turn's ending. */
  | { type: "stopped"; stop: Stop }
  /** Somebody else has landed its work. */
  | { type: "landed" }
  | { type: "hostDied" };

export interface Step {
  life: Life;
  /** Tell the parent this outcome. */
  report?: Outcome;
  /** Tell the parent of a delay. It follows "Your worker". */
  notice?: string;
  /** End its jobs, and free its todos and reservations. */
  frees?: boolean;
}

export const INTERRUPTED = "was interrupted";
export const NOT_LANDED = "not landed";
const FAILED = "has failed: ";
const CUT_ANSWER = "the provider cut off its last answer";
const REFUSED = "a permission or question was refused";
const HOST_DIED = "its host ended";

export const formatFailure = (cause: string): string => FAILED + cause;

export const isWaiting = ({ state }: Outcome): boolean => state === "waiting for job" || state === "waiting for todo";

const needsUser = ({ state }: Outcome): boolean => state === "failed" || state === "cut off";

const isBroken = (outcome: Outcome): boolean => needsUser(outcome) || outcome.state === "stopped";

export const hasWholeAnswer = ({ isWhole, hasLastWord }: Ending): boolean => isWhole === true && hasLastWord === true;

/** Whether the parent is yet to hear how the worker's task has ended. */
export const owesReport = ({ turn, outcome }: Life): boolean => (outcome ? isWaiting(outcome) : turn !== undefined);

function judgeStop({ by, cause }: Stop): Outcome {
  const verb = { parent: INTERRUPTED, user: INTERRUPTED, deletion: INTERRUPTED, budget: "was stopped" };
  const opening = by === "removal" ? "has ended in mid-turn" : verb[by];
  return { state: "stopped", phrase: cause ? `${opening}, because ${cause}` : opening, cause };
}

/** Returns the outcome of a turn that did not end well, and undefined for one that did. */
export function findBreak(ending: Ending): Outcome | undefined {
  const { stop, failure, refused, isWhole } = ending;
  // The answer that passes the budget may be the last one. It is paid for, so it counts.
  if (stop?.by === "budget" && hasWholeAnswer(ending)) return undefined;
  if (stop) return judgeStop(stop);
  if (refused) return { state: "stopped", phrase: `has stopped, because ${REFUSED}`, cause: REFUSED };
  if (failure === INTERRUPTED) return { state: "stopped", phrase: failure };
  if (failure) return { state: "failed", phrase: failure, cause: failure.replace(FAILED, "") };
  return isWhole === false ? { state: "failed", phrase: formatFailure(CUT_ANSWER), cause: CUT_ANSWER } : undefined;
}

function judge(ending: Ending, wait?: Wait): Outcome {
  const broken = findBreak(ending);
  if (broken) return broken;
  if (wait) return { state: `waiting for ${wait.on}`, phrase: `is waiting for ${wait.cause}`, cause: wait.cause };
  if (ending.hasLastWord) return { state: "finished", phrase: "has finished" };
  return { state: "finished", phrase: `has ${ending.isWhole ? "finished" : "ended"} without an answer` };
}

function rest({ turn, isQueued }: Life, outcome: Outcome, isTold: boolean, unlanded?: string): Step {
  const life = { turn, outcome, unlanded, isQueued: isQueued && !isBroken(outcome) };
  return { life, report: isTold ? outcome : undefined, frees: isBroken(outcome) };
}

function tellOnce(life: Life, kind: "retry" | "stall", notice: string): Step {
  const { told = [] } = life;
  return told.includes(kind) ? { life } : { life: { ...life, told: [...told, kind] }, notice };
}

export function advance(life: Life, event: LifeEvent): Step {
  const isAtWork = life.turn !== undefined && !life.outcome;
  switch (event.type) {
    case "turnStarted":
      return { life: life.turn === event.turn ? life : { turn: event.turn } };
    case "observed": {
      const { prompt, retry } = event;
      if (!isAtWork) return { life };
      const next = { ...life, prompt, retry: retry?.cause, stall: prompt || retry ? undefined : life.stall };
      return retry?.isLong ? tellOnce(next, "retry", `is waiting for its provider: ${retry.cause}`) : { life: next };
    }
    case "stalled":
      if (!isAtWork || life.prompt || life.retry) return { life };
      return tellOnce({ ...life, stall: event.cause }, "stall", `has stalled: ${event.cause}`);
    case "progressed":
      return { life: life.stall ? { ...life, stall: undefined } : life };
    case "queued":
    case "unqueued":
      return { life: { ...life, isQueued: event.type === "queued" } };
    case "settled": {
      const outcome = judge(event.ending, event.wait);
      const isTold = event.ending.stop?.by !== "parent" || event.hasLanded === true;
      // A later turn has begun, and needs what the worker holds.
      if (event.turn !== life.turn) return { life, report: isTold && !isWaiting(outcome) ? outcome : undefined };
      return isAtWork ? rest(life, outcome, isTold, event.unlanded) : { life };
    }
    case "waitEnded":
      return life.outcome && isWaiting(life.outcome) ? rest(life, judge(event.ending), true, life.unlanded) : { life };
    case "stopped": {
      const isAwaited = owesReport(life) || life.isQueued === true;
      if (!isAwaited && life.outcome && event.stop.by !== "parent") {
        // By stopping a worker that has failed, the user says that it needs them no longer.
        const isDismissed = event.stop.by === "user" && needsUser(life.outcome);
        return { life: isDismissed ? { ...life, outcome: { ...life.outcome, state: "stopped" } } : life, frees: true };
      }
      return rest(life, judgeStop(event.stop), isAwaited && event.stop.by !== "parent");
    }
    case "landed":
      return { life: { ...life, unlanded: undefined } };
    case "hostDied":
      if (!owesReport(life)) return { life };
      return rest(life, { state: "cut off", phrase: `was cut off, because ${HOST_DIED}`, cause: HOST_DIED }, true);
  }
}

/** What the worker is listed as. `need` is set if the user has to act. */
export function describeLife(life: Life): { state: State; cause?: string; need?: string } {
  const { outcome, unlanded, prompt, stall, retry } = life;
  if (life.isQueued) return { state: "waiting for its turn" };
  if (unlanded) return { state: "needs user", cause: unlanded, need: NOT_LANDED };
  if (outcome) {
    const { state, cause } = outcome;
    return { state, cause, need: needsUser(outcome) ? state : undefined };
  }
  if (prompt) return { state: "needs user", cause: prompt };
  if (stall) return { state: "needs user", cause: stall, need: "stalled" };
  return retry ? { state: "waiting for provider", cause: retry } : { state: "working" };
}
