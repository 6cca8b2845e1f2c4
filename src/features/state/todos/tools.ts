import { z } from "zod";
import type { FeatureEnv } from "../../../api/feature.js";
import { decodeJson, requireArg, type Tool } from "../../../api/tool.js";
import { lazy } from "../../../util/lazy.js";
import { defineStateTool } from "../define-tool.js";
import type { Recorder } from "./commits.js";

const status = lazy(() => z.enum(["pending", "in_progress", "completed", "done", "cancelled"]));

const todo = lazy(() =>
  z.looseObject({
    id: z.string().optional(),
    content: z.string().optional(),
    status: status.optional(),
    priority: z.enum(["high", "medium", "low"]).optional(),
    depends_on: z.array(z.string()).optional(),
  }),
);

/** Accepts "add" for "create", and the fields of one todo instead of a list. */
function respell(given: Record<string, unknown>): Record<string, unknown> {
  const action = given.action === "add" ? "create" : given.action;
  const { content, priority, depends_on, id, status, ...rest } = given;
  const isOneTodo =
    (action === "create" || action === "update") && (content ?? priority ?? depends_on ?? null) !== null;
  if (!isOneTodo || given.todos) return { ...given, action };
  const textId = typeof id === "number" ? `${id}` : id;
  const fields = Object.entries({ id: textId, content, status, priority, depends_on: decodeJson(depends_on) });
  return { ...rest, action, todos: [Object.fromEntries(fields.filter(([, value]) => value !== undefined))] };
}

export function createTodoTool({ sessions }: FeatureEnv): Tool {
  return defineStateTool({
    name: "taskTodos",
    effect: "store",
    description:
      "The task list that all sessions of this project share. create adds to it; depends_on takes ids, also those given in the same call. claim takes id, or else the best ready todo, for you alone; release gives it back.",
    args: lazy(() => ({
      action: z.enum(["create", "update", "list", "get", "clear", "claim", "release"]),
      todos: z.array(todo).min(1).max(1000).optional(),
      id: z.string().optional(),
      status: status.optional(),
    })),
    respell,
    async run({ action, todos, id, status }, actor, state, context) {
      const finish = async (result: object, changed: Parameters<typeof state.followUp>[2] = {}): Promise<object> => ({
        // These come first, so that they are still shown if a long result is cut.
        ...(await state.followUp(actor.folder, context, changed)),
        ...result,
      });
      const prepareRecorder = async (inputs: z.infer<typeof todo>[]): Promise<Recorder | undefined> => {
        const done = inputs.filter((input) => state.normalizeStatus(input.status) === "completed");
        if (done.length === 0) return undefined;
        const [commits, list] = await Promise.all([import("./commits.js"), state.TodoList.read(actor.folder)]);
        const stored = done.map((input) => (action === "update" ? list.lookUp(input.id ?? "") : undefined));
        return commits.prepareRecorder(actor, context.directory, stored);
      };
      const report = async (): Promise<object> => {
        if (action === "create") {
          const inputs = requireArg(todos, "todos", action);
          return finish(await state.createTodos(actor, inputs, await prepareRecorder(inputs)));
        }
        if (action === "clear") return finish(await state.clearTodos(actor));
        if (action === "release") return finish(await state.releaseTodos(actor, id));
        if (action === "claim") {
          // Join the mesh first. Otherwise other sessions would take this owner for dead.
          await context.localPeer();
          // Over MCP we cannot tell a worker from the user's own session, so every agent waits.
          const waits = !sessions || sessions.find(context.sessionId)?.info.worker === true;
          const claimed = await state.claimTodo(actor, id, waits);
          return finish(claimed, { claimed: claimed.todos });
        }
        if (action === "update") {
          const inputs = todos ?? [{ id: requireArg(id, "id", action), status: requireArg(status, "status", action) }];
          const changes = inputs.map((input) => ({ id, ...(status && { status }), ...input }));
          const updated = await state.updateTodos(actor, changes, await prepareRecorder(changes));
          const claimed = updated.todos.filter((_, index) => changes[index]?.status === "in_progress");
          return finish(updated, { updated: updated.todos, claimed });
        }
        const list = await state.TodoList.read(actor.folder);
        if (action === "get") return list.report([list.find(requireArg(id, "id", action))]);
        return list.report(list.todos.filter((one) => !status || one.status === state.normalizeStatus(status)));
      };
      return [await report(), state.TODOS_FILE];
    },
  });
}
