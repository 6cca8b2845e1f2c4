import { z } from "zod";
import { type Handler, handlers } from "../event-table.js";
import type { Liaison } from "../liaison.js";
import type { Context, HostEvent } from "./api.js";

interface Sink {
  liaison: Liaison;
  ctx: Context;
}

const on = handlers<Sink>();
const inSession = z.object({ sessionID: z.string() });
const prompt = inSession.extend({ id: z.string() });
const replied = inSession.extend({ requestID: z.string(), reply: z.string() });

const changed = on(inSession, ({ sessionID }, { liaison }) => liaison.updated(sessionID));

const said = inSession.extend({ assistantMessageID: z.string(), ordinal: z.number(), text: z.string() });
const broken = inSession.extend({
  reason: z.string().optional(),
  error: z.object({ message: z.string() }).optional().catch(undefined),
});

const brokenOff = on(broken, ({ sessionID, reason, error }, { liaison }) => {
  // Mail keeps its wish for a turn when it was the host that stopped.
  if (reason === undefined || reason === "user") liaison.find(sessionID)?.turn.broke();
  // The host gives the same reason for a turn that ends on a refused permission.
  if (reason === "shutdown" && !liaison.wasRefused(sessionID)) return;
  liaison.foreman.brokeOff(sessionID, error?.message);
  liaison.ended(sessionID);
});

const HANDLERS: Record<string, Handler<Sink>> = {
  "session.execution.started": on(inSession, ({ sessionID }, { liaison }) => liaison.started(sessionID)),
  "session.execution.succeeded": on(inSession, ({ sessionID }, { liaison }) => liaison.ended(sessionID)),
  "session.execution.failed": brokenOff,
  "session.execution.interrupted": brokenOff,
  "session.step.streamed": on(inSession, ({ sessionID }, { liaison }) => liaison.find(sessionID)?.answered()),
  "session.text.ended": on(said, ({ sessionID, assistantMessageID, ordinal, text }, { liaison }) =>
    liaison.foreman.said(sessionID, assistantMessageID, `${ordinal}`, text),
  ),
  "session.tool.success": on(prompt, ({ sessionID, id }, { liaison }) => liaison.calls.finished(sessionID, id, true)),
  "session.tool.failed": on(prompt, ({ sessionID, id }, { liaison }) => liaison.calls.finished(sessionID, id, false)),
  "session.renamed": changed,
  "session.archived": changed,
  "session.unarchived": changed,
  "session.revert.staged": changed,
  "session.revert.cleared": changed,
  "session.revert.committed": changed,
  "session.deleted": on(inSession, ({ sessionID }, { liaison }) => liaison.lodger.current?.deleted(sessionID)),
  "permission.asked": on(prompt, ({ sessionID, id }, { liaison, ctx }) =>
    liaison.askedPermission(sessionID, id, (decision) => ctx.permission.reply({ sessionID, requestID: id, decision })),
  ),
  "permission.replied": on(replied, ({ sessionID, requestID, reply }, { liaison }) =>
    liaison.replied(sessionID, requestID, reply === "reject"),
  ),
  "form.created": on(z.object({ form: prompt }), ({ form }, { liaison }) => liaison.asked(form.sessionID, form.id)),
  "form.replied": on(prompt, ({ sessionID, id }, { liaison }) => liaison.replied(sessionID, id, false)),
  "form.cancelled": on(prompt, ({ sessionID, id }, { liaison }) => liaison.replied(sessionID, id, true)),
};

/** Tells the mesh what an event of OpenCode 2 means. Those of other directories name sessions that we do not have. */
export function follow({ type, data }: HostEvent, sink: Sink): void {
  HANDLERS[type]?.(data, sink);
}
