import { z } from "zod";
import { defineHandlers, type Handler } from "../event-table.js";
import type { PluginRuntime } from "../runtime.js";
import type { Context, RawEvent } from "./api.js";

interface Sink {
  runtime: PluginRuntime;
  ctx: Context;
}

const on = defineHandlers<Sink>();
const inSession = z.object({ sessionID: z.string() });
const prompt = inSession.extend({ id: z.string() });
const replied = inSession.extend({ requestID: z.string(), reply: z.string() });

const onSessionChanged = on(inSession, ({ sessionID }, { runtime }) => runtime.updated(sessionID));

const modelText = inSession.extend({ assistantMessageID: z.string(), ordinal: z.number(), text: z.string() });
const failure = inSession.extend({
  reason: z.string().optional(),
  error: z.object({ message: z.string() }).optional().catch(undefined),
});

const onTurnFailed = on(failure, ({ sessionID, reason, error }, { runtime }) => {
  // If the host stopped the turn, and not the user, waiting mail may still start a new one.
  if (reason === undefined || reason === "user") runtime.find(sessionID)?.turn.broke();
  // The host gives the same reason for a turn that ends on a refused permission.
  if (reason === "shutdown" && !runtime.refused.has(sessionID)) return;
  runtime.features.emit({ type: "turnFailed", sessionId: sessionID, error: error?.message });
  runtime.ended(sessionID);
});

const HANDLERS: Record<string, Handler<Sink>> = {
  "session.execution.started": on(inSession, ({ sessionID }, { runtime }) => runtime.started(sessionID)),
  "session.execution.succeeded": on(inSession, ({ sessionID }, { runtime }) => runtime.ended(sessionID)),
  "session.execution.failed": onTurnFailed,
  "session.execution.interrupted": onTurnFailed,
  "session.step.streamed": on(inSession, ({ sessionID }, { runtime }) => runtime.find(sessionID)?.answered()),
  "session.text.ended": on(modelText, ({ sessionID, assistantMessageID, ordinal, text }, { runtime }) =>
    runtime.features.emit({
      type: "modelText",
      sessionId: sessionID,
      messageId: assistantMessageID,
      partId: `${ordinal}`,
      text,
    }),
  ),
  "session.tool.success": on(prompt, ({ sessionID, id }, { runtime }) => runtime.calls.finished(sessionID, id, true)),
  "session.tool.failed": on(prompt, ({ sessionID, id }, { runtime }) => runtime.calls.finished(sessionID, id, false)),
  "session.renamed": onSessionChanged,
  "session.archived": onSessionChanged,
  "session.unarchived": onSessionChanged,
  "session.revert.staged": onSessionChanged,
  "session.revert.cleared": onSessionChanged,
  "session.revert.committed": onSessionChanged,
  "session.deleted": on(inSession, ({ sessionID }, { runtime }) => runtime.current?.deleted(sessionID)),
  "permission.asked": on(prompt, ({ sessionID, id }, { runtime, ctx }) =>
    runtime.askedPermission(sessionID, id, (decision) => ctx.permission.reply({ sessionID, requestID: id, decision })),
  ),
  "permission.replied": on(replied, ({ sessionID, requestID, reply }, { runtime }) =>
    runtime.replied(sessionID, requestID, reply === "reject"),
  ),
  "form.created": on(z.object({ form: prompt }), ({ form }, { runtime }) => runtime.asked(form.sessionID, form.id)),
  "form.replied": on(prompt, ({ sessionID, id }, { runtime }) => runtime.replied(sessionID, id, false)),
  "form.cancelled": on(prompt, ({ sessionID, id }, { runtime }) => runtime.replied(sessionID, id, true)),
};

/** Turns an event of OpenCode 2 into calls of the runtime. Events of other directories name sessions that we lack. */
export function handleEvent({ type, data }: RawEvent, sink: Sink): void {
  HANDLERS[type]?.(data, sink);
}
