import { z } from "zod";
import { defineHandlers, type Handler } from "../event-table.js";
import { isOurs } from "../message-ids.js";
import type { PluginRuntime } from "../runtime.js";
import { BEACON_EVENT, SEEK } from "./beacon.js";
import { type HostTranscript, hostSession, toSessionInfo, userMessage } from "./transcript.js";

const inSession = z.object({ sessionID: z.string() });
const status = inSession.extend({ status: z.object({ type: z.string() }) });
const asked = inSession.extend({ id: z.string() });
const replied = inSession.extend({ requestID: z.string(), reply: z.string().optional() });
const failed = inSession.extend({
  error: z.object({ name: z.string(), data: z.object({ message: z.string() }).optional().catch(undefined) }).optional(),
});
const changed = z.object({ info: hostSession });
const part = z.object({
  part: inSession.extend({
    type: z.string(),
    id: z.string().default(""),
    messageID: z.string().default(""),
    text: z.string().optional(),
    /** Of text parts, only the model's have it. */
    time: z.unknown().optional(),
    callID: z.string().optional(),
    state: z.object({ status: z.string() }).optional(),
  }),
});
const summary = inSession.extend({ id: z.string(), role: z.literal("assistant"), summary: z.literal(true) });

/** Parts that only a model's answer has. */
const ANSWER_PARTS = new Set(["tool", "reasoning", "step-finish"]);

export interface EventSink {
  runtime: PluginRuntime;
  onIdle(sessionId: string): void;
  /** A terminal asks where we are. */
  onSeek(): void;
  transcript(sessionId: string): HostTranscript;
  reply(sessionId: string, permissionId: string, answer: "once" | "reject"): Promise<unknown>;
}

const on = defineHandlers<EventSink>();

const HANDLERS: Record<string, Handler<EventSink>> = {
  [BEACON_EVENT]: on(z.object({ command: z.literal(SEEK) }), (_, sink) => sink.onSeek()),
  "session.status": on(status, ({ sessionID, status }, { runtime, onIdle }) => {
    if (status.type !== "idle") return runtime.started(sessionID);
    runtime.ended(sessionID);
    onIdle(sessionID);
  }),
  // After an overflow the host compacts and goes on.
  "session.error": on(failed, ({ sessionID, error }, { runtime }) => {
    if (error?.name === "ContextOverflowError") return;
    runtime.find(sessionID)?.turn.broke();
    const cause = error?.data?.message ?? error?.name ?? "the host gave no cause";
    runtime.features.emit({
      type: "turnFailed",
      sessionId: sessionID,
      error: error?.name === "MessageAbortedError" ? undefined : cause,
    });
  }),
  "session.updated": on(changed, ({ info }, { runtime }) => runtime.updated(info.id, toSessionInfo(info))),
  "session.deleted": on(changed, ({ info }, { runtime }) => runtime.current?.deleted(info.id)),
  "message.updated": on(z.object({ info: z.union([userMessage, summary]) }), ({ info }, { transcript }) => {
    if (info.role === "assistant") transcript(info.sessionID).summaryId = info.id;
    else if (!isOurs(info.id)) transcript(info.sessionID).observe(info);
  }),
  "message.part.updated": on(part, ({ part }, { runtime, transcript }) => {
    if (part.messageID === transcript(part.sessionID).summaryId) return;
    if (ANSWER_PARTS.has(part.type)) runtime.find(part.sessionID)?.answered();
    if (part.type === "text" && part.time)
      runtime.features.emit({
        type: "modelText",
        sessionId: part.sessionID,
        messageId: part.messageID,
        partId: part.id,
        text: part.text ?? "",
      });
    const status = part.state?.status;
    if (part.callID && (status === "completed" || status === "error"))
      runtime.calls.finished(part.sessionID, part.callID, status === "completed");
  }),
  "permission.asked": on(asked, ({ sessionID, id }, { runtime, reply }) =>
    runtime.askedPermission(sessionID, id, (answer) => reply(sessionID, id, answer)),
  ),
  "permission.replied": on(replied, ({ sessionID, requestID, reply }, { runtime }) =>
    runtime.replied(sessionID, requestID, reply === "reject"),
  ),
  "question.asked": on(asked, ({ sessionID, id }, { runtime }) => runtime.asked(sessionID, id)),
  "question.replied": on(replied, ({ sessionID, requestID }, { runtime }) =>
    runtime.replied(sessionID, requestID, false),
  ),
  "question.rejected": on(replied, ({ sessionID, requestID }, { runtime }) =>
    runtime.replied(sessionID, requestID, true),
  ),
};

/** Turns an event of OpenCode 1 into calls of the runtime. */
export function handleEvent(event: { type: string; properties?: unknown }, sink: EventSink): void {
  HANDLERS[event.type]?.(event.properties, sink);
}
