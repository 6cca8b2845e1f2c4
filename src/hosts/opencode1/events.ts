import { z } from "zod";
import type { Office } from "../../mesh/office.js";
import { hostSession, infoOf } from "./api.js";
import { BEACON_EVENT, SEEK } from "./beacon.js";
import type { Family } from "./family.js";
import { isOurs, type UserMessage } from "./transcript.js";

const inSession = z.object({ sessionID: z.string() });
const status = inSession.extend({ status: z.object({ type: z.string() }) });
const asked = inSession.extend({ id: z.string() });
const replied = inSession.extend({ requestID: z.string(), reply: z.string().optional() });
const failed = inSession.extend({ error: z.object({ name: z.string() }).optional() });
const changed = z.object({ info: hostSession });
const part = z.object({ part: inSession.extend({ type: z.string() }) });
const userMessage = z.object({
  info: inSession.extend({
    id: z.string(),
    role: z.literal("user"),
    agent: z.string(),
    model: z.object({ providerID: z.string(), modelID: z.string(), variant: z.string().optional() }),
    time: z.object({ created: z.number() }),
  }),
});

/** Parts that only a model's answer has. */
const ANSWER_PARTS = new Set(["tool", "reasoning", "step-finish"]);

export interface EventSink {
  office: Office | undefined;
  /** What the host said of a session before the mesh had it. */
  running: Set<string>;
  family: Family;
  onIdle(sessionId: string): void;
  /** A terminal asks where we are. */
  onSeek(): void;
  onUserMessage(sessionId: string, message: UserMessage): void;
  /** True if it answers the prompt itself. */
  onPermission(sessionId: string, permissionId: string): boolean;
}

type Handler = (properties: unknown, sink: EventSink) => void;

function on<T>(shape: z.ZodType<T>, handle: (properties: T, sink: EventSink) => void): Handler {
  return (properties, sink) => {
    const parsed = shape.safeParse(properties);
    if (parsed.success) handle(parsed.data, sink);
  };
}

/** A subagent's prompt holds up every session above it as well. */
function opened({ sessionID, id }: z.infer<typeof asked>, { office, family }: EventSink): void {
  for (const waiting of family.lineOf(sessionID)) office?.find(waiting)?.turn.asked(id);
}

function closed(
  { sessionID, requestID }: z.infer<typeof replied>,
  { office, family }: EventSink,
  rejected: boolean,
): void {
  if (rejected) office?.find(sessionID)?.turn.broke();
  for (const waiting of family.lineOf(sessionID)) office?.find(waiting)?.turn.replied(requestID);
}

const HANDLERS: Record<string, Handler> = {
  [BEACON_EVENT]: on(z.object({ command: z.literal(SEEK) }), (_, sink) => sink.onSeek()),
  "session.status": on(status, ({ sessionID, status }, { office, running, onIdle }) => {
    if (status.type !== "idle") {
      running.add(sessionID);
      office?.find(sessionID)?.turn.started();
      return;
    }
    running.delete(sessionID);
    office?.find(sessionID)?.turn.ended();
    onIdle(sessionID);
  }),
  // After an overflow the host compacts and goes on.
  "session.error": on(failed, ({ sessionID, error }, { office }) => {
    if (error?.name !== "ContextOverflowError") office?.find(sessionID)?.turn.broke();
  }),
  "session.updated": on(changed, ({ info }, { office }) => office?.find(info.id)?.updated(infoOf(info))),
  "session.deleted": on(changed, ({ info }, { office }) => office?.deleted(info.id)),
  "message.updated": on(userMessage, ({ info }, sink) => {
    if (!isOurs(info.id)) sink.onUserMessage(info.sessionID, info);
  }),
  "message.part.updated": on(part, ({ part }, { office }) => {
    if (ANSWER_PARTS.has(part.type)) office?.find(part.sessionID)?.answered();
  }),
  "permission.asked": on(asked, (prompt, sink) => {
    if (!sink.onPermission(prompt.sessionID, prompt.id)) opened(prompt, sink);
  }),
  "permission.replied": on(replied, (answer, sink) => closed(answer, sink, answer.reply === "reject")),
  "question.asked": on(asked, opened),
  "question.replied": on(replied, (answer, sink) => closed(answer, sink, false)),
  "question.rejected": on(replied, (answer, sink) => closed(answer, sink, true)),
};

/** Tells the mesh what an event of OpenCode 1 means. */
export function follow(event: { type: string; properties?: unknown }, sink: EventSink): void {
  HANDLERS[event.type]?.(event.properties, sink);
}
