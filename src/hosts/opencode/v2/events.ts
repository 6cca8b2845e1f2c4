import { z } from "zod";
import { makeRoom } from "../../../util/bounded.js";
import { lazy } from "../../../util/lazy.js";
import { defineHandlers, type Handler } from "../event-table.js";
import type { PluginRuntime } from "../runtime.js";
import type { Context, RawEvent } from "./api.js";
import { permissionRequest } from "./status-port.js";

const KEPT_TOOL_NAMES = 1000;

interface Sink {
  runtime: PluginRuntime;
  ctx: Context;
  /** By call id. The host names a tool before the model has written the arguments, and not again. */
  toolNames: Map<string, string>;
}

const on = defineHandlers<Sink>();
const inSession = lazy(() => z.object({ sessionID: z.string() }));
const prompt = lazy(() => inSession.extend({ id: z.string() }));
const replied = lazy(() => inSession.extend({ requestID: z.string(), reply: z.string() }));

const onSessionChanged = on(inSession, ({ sessionID }, { runtime }) => runtime.updated(sessionID));

const modelText = lazy(() =>
  inSession.extend({ assistantMessageID: z.string(), ordinal: z.number(), text: z.string() }),
);
const failure = lazy(() =>
  inSession.extend({
    reason: z.string().optional(),
    error: z.object({ message: z.string() }).optional().catch(undefined),
  }),
);

const retry = lazy(() => failure.extend({ at: z.number().optional().catch(undefined) }));
const step = lazy(() => inSession.extend({ finish: z.string().optional() }));
const toolCall = lazy(() => prompt.extend({ input: z.record(z.string(), z.unknown()).catch({}) }));
const form = lazy(() =>
  prompt.extend({
    title: z.string().catch("a question"),
    fields: z.array(z.object({ description: z.string().optional() })).catch([]),
  }),
);

const onOutput = on(inSession, ({ sessionID }, { runtime }) => runtime.status.output(sessionID));

function onToolEnded(hasSucceeded: boolean): Handler<Sink> {
  return on(prompt, ({ sessionID, id }, { runtime }) => {
    runtime.calls.finished(sessionID, id, hasSucceeded);
    runtime.status.toolEnded(sessionID, id);
    runtime.prompts.toolEnded(sessionID, id);
  });
}

const onTurnFailed = on(failure, ({ sessionID, reason, error }, { runtime }) => {
  // If the host stopped the turn, and not the user, waiting mail may still start a new one.
  if (reason === undefined || reason === "user") runtime.find(sessionID)?.turn.broke();
  // The host gives the same reason for a turn that ends on a refused permission.
  if (reason === "shutdown" && !runtime.prompts.refused.has(sessionID)) return;
  runtime.failed(sessionID, error?.message);
  runtime.ended(sessionID);
});

const HANDLERS: Record<string, Handler<Sink>> = lazy(() => ({
  "session.execution.started": on(inSession, ({ sessionID }, { runtime }) => runtime.started(sessionID)),
  "session.execution.succeeded": on(inSession, ({ sessionID }, { runtime }) => runtime.ended(sessionID)),
  "session.execution.failed": onTurnFailed,
  "session.execution.interrupted": onTurnFailed,
  "session.step.streamed": on(inSession, ({ sessionID }, { runtime }) => runtime.find(sessionID)?.answered()),
  "session.text.ended": on(modelText, ({ sessionID, assistantMessageID, ordinal, text }, { runtime }) =>
    runtime.status.wrote(sessionID, assistantMessageID, `${ordinal}`, text),
  ),
  "session.step.ended": on(step, ({ sessionID, finish }, { runtime }) => runtime.status.stepEnded(sessionID, finish)),
  "session.usage.updated": on(inSession, ({ sessionID }, { runtime }) => runtime.status.spent(sessionID)),
  "session.retry.scheduled": on(retry, ({ sessionID, error, at }, { runtime }) =>
    runtime.status.retryScheduled(sessionID, error?.message ?? "the host gave no cause", at),
  ),
  "session.text.delta": onOutput,
  "session.reasoning.delta": onOutput,
  "session.compaction.delta": onOutput,
  "session.tool.input.delta": onOutput,
  "session.tool.input.started": on(prompt.extend({ name: z.string() }), ({ sessionID, id, name }, sink) => {
    makeRoom(sink.toolNames, KEPT_TOOL_NAMES);
    sink.toolNames.set(id, name);
    sink.runtime.status.output(sessionID);
  }),
  "session.tool.called": on(toolCall, ({ sessionID, id, input }, { runtime, toolNames }) => {
    runtime.status.toolStarted(sessionID, id, toolNames.get(id) ?? "tool", input);
    toolNames.delete(id);
  }),
  "session.tool.success": onToolEnded(true),
  "session.tool.failed": onToolEnded(false),
  "session.renamed": onSessionChanged,
  "session.archived": onSessionChanged,
  "session.unarchived": onSessionChanged,
  "session.revert.staged": on(inSession, ({ sessionID }, { runtime }) => {
    runtime.find(sessionID)?.transcript.forget?.();
    runtime.updated(sessionID);
  }),
  "session.revert.cleared": onSessionChanged,
  "session.revert.committed": onSessionChanged,
  "session.deleted": on(inSession, ({ sessionID }, { runtime }) => runtime.current?.deleted(sessionID)),
  "permission.asked": on(
    permissionRequest.extend(inSession.shape),
    ({ sessionID, id, action, resources }, { runtime, ctx }) =>
      runtime.prompts.askedPermission(sessionID, { id, action, resources }, (decision) =>
        ctx.permission.reply({ sessionID, requestID: id, decision }),
      ),
  ),
  "permission.replied": on(replied, ({ sessionID, requestID, reply }, { runtime }) =>
    runtime.prompts.replied(sessionID, requestID, reply === "reject"),
  ),
  "form.created": on(z.object({ form }), ({ form: { sessionID, id, title, fields } }, { runtime }) =>
    runtime.prompts.asked(sessionID, { id, kind: "question", cause: fields[0]?.description ?? title }),
  ),
  "form.replied": on(prompt, ({ sessionID, id }, { runtime }) => runtime.prompts.replied(sessionID, id, false)),
  "form.cancelled": on(prompt, ({ sessionID, id }, { runtime }) => runtime.prompts.replied(sessionID, id, true)),
}));

/** Turns an event of OpenCode 2 into calls of the runtime. Events of other directories name sessions that we lack. */
export function handleEvent({ type, data }: RawEvent, sink: Sink): void {
  HANDLERS[type]?.(data, sink);
}
