import { z } from "zod";
import { makeRoom } from "../../../util/bounded.js";
import { lazy } from "../../../util/lazy.js";
import { defineHandlers, type Handler } from "../event-table.js";
import { isOurs } from "../message-ids.js";
import type { PluginRuntime } from "../runtime.js";
import { BEACON_EVENT, SEEK } from "./beacon.js";
import { type HostTranscript, hostSession, toSessionInfo, userMessage } from "./transcript.js";

const inSession = lazy(() => z.object({ sessionID: z.string() }));
const status = lazy(() =>
  inSession.extend({
    status: z.object({ type: z.string(), message: z.string().optional(), next: z.number().optional() }),
  }),
);
const permission = lazy(() =>
  inSession.extend({
    id: z.string(),
    permission: z.string().catch("permission"),
    patterns: z.array(z.string()).catch([]),
  }),
);
const question = lazy(() =>
  inSession.extend({ id: z.string(), questions: z.array(z.object({ question: z.string() })).catch([]) }),
);
const replied = lazy(() => inSession.extend({ requestID: z.string(), reply: z.string().optional() }));
const failed = lazy(() =>
  inSession.extend({
    error: z
      .object({ name: z.string(), data: z.object({ message: z.string() }).optional().catch(undefined) })
      .optional(),
  }),
);
const changed = lazy(() => z.object({ info: hostSession }));
const part = lazy(() =>
  z.object({
    part: inSession.extend({
      type: z.string(),
      id: z.string().default(""),
      messageID: z.string().default(""),
      text: z.string().optional(),
      /** Of text parts, only the model's have it. */
      time: z.unknown().optional(),
      callID: z.string().optional(),
      tool: z.string().default("tool"),
      state: z.object({ status: z.string(), input: z.record(z.string(), z.unknown()).catch({}) }).optional(),
      /** Why a step has ended. */
      reason: z.string().optional(),
    }),
  }),
);
const summary = lazy(() =>
  inSession.extend({ id: z.string(), role: z.literal("assistant"), summary: z.literal(true) }),
);

/** Parts that only a model's answer has. */
const ANSWER_PARTS = new Set(["tool", "reasoning", "step-finish"]);

const NO_CAUSE = "the host gave no cause";
const KEPT_DELETIONS = 1000;

export interface EventSink {
  runtime: PluginRuntime;
  /** By session: the provider's words on an overflow that no answer or summary has followed yet. */
  overflows: Map<string, string>;
  /** The host goes on with the turn of a deleted session until a write to its database fails. */
  deleted: Set<string>;
  onIdle(sessionId: string): void;
  /** A terminal asks where we are. */
  onSeek(): void;
  transcript(sessionId: string): HostTranscript;
  reply(sessionId: string, permissionId: string, answer: "once" | "reject"): Promise<unknown>;
}

const on = defineHandlers<EventSink>();

function failTurn(sessionId: string, error: string | undefined, { runtime, overflows }: EventSink): void {
  overflows.delete(sessionId);
  runtime.find(sessionId)?.turn.broke();
  runtime.failed(sessionId, error);
}

/** The host sends no error for Esc during the wait for a retry, and no new one for a compaction that overflows too. */
function endTurn(sessionId: string, sink: EventSink): void {
  const overflow = sink.overflows.get(sessionId);
  if (sink.runtime.status.isRetrying(sessionId)) failTurn(sessionId, undefined, sink);
  else if (overflow) failTurn(sessionId, `the context is too long and was not compacted: ${overflow}`, sink);
  sink.runtime.ended(sessionId);
  sink.onIdle(sessionId);
}

function followPart({ part: given }: z.infer<typeof part>, { runtime, transcript, overflows }: EventSink): void {
  const { type, sessionID, messageID, callID, state } = given;
  const isText = type === "text" && Boolean(given.time);
  if (type === "step-finish") {
    overflows.delete(sessionID);
    runtime.status.spent(sessionID);
  }
  if (isText || type === "reasoning" || state?.status === "pending") runtime.status.output(sessionID);
  if (messageID === transcript(sessionID).summaryId) return;
  if (ANSWER_PARTS.has(type)) runtime.find(sessionID)?.answered();
  if (isText) runtime.status.wrote(sessionID, messageID, given.id, given.text ?? "");
  if (type === "step-finish") runtime.status.stepEnded(sessionID, given.reason);
  if (!callID) return;
  if (state?.status === "running") runtime.status.toolStarted(sessionID, callID, given.tool, state.input);
  if (state?.status !== "completed" && state?.status !== "error") return;
  runtime.calls.finished(sessionID, callID, state.status === "completed");
  runtime.status.toolEnded(sessionID, callID);
  runtime.prompts.toolEnded(sessionID, callID);
}

const HANDLERS: Record<string, Handler<EventSink>> = lazy(() => ({
  [BEACON_EVENT]: on(z.object({ command: z.literal(SEEK) }), (_, sink) => sink.onSeek()),
  "session.status": on(status, ({ sessionID, status }, sink) => {
    const { runtime, deleted } = sink;
    if (deleted.has(sessionID)) return;
    if (status.type === "idle") return endTurn(sessionID, sink);
    runtime.started(sessionID);
    if (status.type !== "retry") runtime.status.requested(sessionID);
    else runtime.status.retryScheduled(sessionID, status.message ?? NO_CAUSE, status.next);
  }),
  "session.error": on(failed, ({ sessionID, error }, sink) => {
    if (sink.deleted.has(sessionID)) return;
    const cause = error?.data?.message ?? error?.name ?? NO_CAUSE;
    // After an overflow the host tries to compact and go on.
    if (error?.name === "ContextOverflowError") sink.overflows.set(sessionID, cause);
    else failTurn(sessionID, error?.name === "MessageAbortedError" ? undefined : cause, sink);
  }),
  "session.updated": on(changed, ({ info }, { runtime, transcript }) => {
    if (info.revert) transcript(info.id).undo.doubt();
    runtime.updated(info.id, toSessionInfo(info));
  }),
  "session.deleted": on(changed, ({ info: { id } }, sink) => {
    makeRoom(sink.deleted, KEPT_DELETIONS);
    sink.deleted.add(id);
    if (sink.runtime.running.has(id)) {
      failTurn(id, undefined, sink);
      sink.runtime.ended(id);
    }
    sink.runtime.current?.deleted(id);
  }),
  "message.updated": on(z.object({ info: z.union([userMessage, summary]) }), ({ info }, { transcript }) => {
    if (info.role === "assistant") transcript(info.sessionID).summaryId = info.id;
    else if (!isOurs(info.id)) transcript(info.sessionID).observe(info);
  }),
  "message.part.updated": on(part, followPart),
  "message.part.delta": on(inSession, ({ sessionID }, { runtime }) => runtime.status.output(sessionID)),
  "permission.asked": on(permission, ({ sessionID, id, permission, patterns }, { runtime, reply }) =>
    runtime.prompts.askedPermission(sessionID, { id, action: permission, resources: patterns }, (answer) =>
      reply(sessionID, id, answer),
    ),
  ),
  "permission.replied": on(replied, ({ sessionID, requestID, reply }, { runtime }) =>
    runtime.prompts.replied(sessionID, requestID, reply === "reject"),
  ),
  "question.asked": on(question, ({ sessionID, id, questions }, { runtime }) =>
    runtime.prompts.asked(sessionID, { id, kind: "question", cause: questions[0]?.question ?? "a question" }),
  ),
  "question.replied": on(replied, ({ sessionID, requestID }, { runtime }) =>
    runtime.prompts.replied(sessionID, requestID, false),
  ),
  "question.rejected": on(replied, ({ sessionID, requestID }, { runtime }) =>
    runtime.prompts.replied(sessionID, requestID, true),
  ),
}));

/** Turns an event of OpenCode 1 into calls of the runtime. */
export function handleEvent(event: { type: string; properties?: unknown }, sink: EventSink): void {
  HANDLERS[event.type]?.(event.properties, sink);
}
