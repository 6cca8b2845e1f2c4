import { z } from "zod";
import { decodeJson, requireArg, type Tool } from "../../../api/tool.js";
import { defineStateTool } from "../define-tool.js";

const status = z.enum(["pending", "in_progress", "completed", "done", "cancelled"]);

const todo = z.looseObject({
  id: z.string().optional(),
  content: z.string().optional(),
  status: status.optional(),
  priority: z.enum(["high", "medium", "low"]).optional(),
  depends_on: z.array(z.string()).optional(),
});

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

export const todoTools: Tool[] = [
  defineStateTool({
    name: "taskTodos",
    description:
      "The task list that all sessions of this project share. create adds to it; depends_on takes ids, also those given in the same call. claim takes id, or else the best ready todo, for you alone; release gives it back.",
    args: {
      action: z.enum(["create", "update", "list", "get", "clear", "claim", "release"]),
      todos: z.array(todo).min(1).max(1000).optional(),
      id: z.string().optional(),
      status: status.optional(),
    },
    respell,
    async run({ action, todos, id, status }, actor, state, context) {
      const report = async (): Promise<object> => {
        if (action === "create") return state.createTodos(actor, requireArg(todos, "todos", action));
        if (action === "clear") return state.clearTodos(actor);
        if (action === "release") return state.releaseTodos(actor, id);
        if (action === "claim") {
          // Join the mesh first. Otherwise other sessions would take this owner for dead.
          await context.localPeer();
          return state.claimTodo(actor, id);
        }
        if (action === "update") {
          const inputs = todos ?? [{ id: requireArg(id, "id", action), status: requireArg(status, "status", action) }];
          const changes = inputs.map((input) => ({ id, ...(status && { status }), ...input }));
          const updated = await state.updateTodos(actor, changes);
          const { tellCreators } = await import("./notice.js");
          return { ...updated, warning: await tellCreators(updated.todos, context) };
        }
        const list = await state.TodoList.read(actor.folder);
        if (action === "get") return list.report([list.find(requireArg(id, "id", action))]);
        return list.report(list.todos.filter((one) => !status || one.status === state.normalizeStatus(status)));
      };
      return [await report(), state.TODOS_FILE];
    },
  }),
];
