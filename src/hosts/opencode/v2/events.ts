import { z } from "zod";
import { type Handler, handlers } from "../event-table.js";
import type { PluginRuntime } from "../runtime.js";
import type { Context, RawEvent } from "./api.js";

interface Sink {
  runtime: PluginRuntime;
  ctx: Context;
}

const on = handlers<Sink>();
const inSession = z.object({ sessionID: z.string() });
const prompt = inSession.extend({ id: z.string() });
const replied = inSession.extend({ requestID: z.string(), reply: z.string() });

const changed = on(inSession, ({ sessionID }, { runtime }) => runtime.updated(sessionID));

const said = inSession.extend({ assistantMessageID: z.string(), ordinal: z.number(), text: z.string() });
const broken = inSession.extend({
  reason: z.string().optional(),
  error: z.object({ message: z.string() }).optional().catch(undefined),
});

const brokenOff = on(broken, ({ sessionID, reason, error }, { runtime }) => {
  // Mail keeps its wish for a turn when it was the host that stopped.
  if (reason === undefined || reason === "user") runtime.find(sessionID)?.turn.broke();
  // The host gives the same reason for a turn that ends on a refused permission.
  if (reason === "shutdown" && !runtime.wasRefused(sessionID)) return;
  runtime.features.emit({ type: "turnFailed", sessionId: sessionID, error: error?.message });
  runtime.ended(sessionID);
});

const HANDLERS: Record<string, Handler<Sink>> = {
  "session.execution.started": on(inSession, ({ sessionID }, { runtime }) => runtime.started(sessionID)),
  "session.execution.succeeded": on(inSession, ({ sessionID }, { runtime }) => runtime.ended(sessionID)),
  "session.execution.failed": brokenOff,
  "session.execution.interrupted": brokenOff,
  "session.step.streamed": on(inSession, ({ sessionID }, { runtime }) => runtime.find(sessionID)?.answered()),
  "session.text.ended": on(said, ({ sessionID, assistantMessageID, ordinal, text }, { runtime }) =>
    runtime.features.emit({
      type: "modelText",
      sessionId: sessionID,
      messageId: assistantMessageID,
      partId: `${ordinal}`,
      text: text,
    }),
  ),
  "session.tool.success": on(prompt, ({ sessionID, id }, { runtime }) => runtime.calls.finished(sessionID, id, true)),
  "session.tool.failed": on(prompt, ({ sessionID, id }, { runtime }) => runtime.calls.finished(sessionID, id, false)),
  "session.renamed": changed,
  "session.archived": changed,
  "session.unarchived": changed,
  "session.revert.staged": changed,
  "session.revert.cleared": changed,
  "session.revert.committed": changed,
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

/** Tells the mesh what an event of OpenCode 2 means. Those of other directories name sessions that we do not have. */
export function follow({ type, data }: RawEvent, sink: Sink): void {
  HANDLERS[type]?.(data, sink);
}
