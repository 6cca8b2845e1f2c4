import { z } from "zod";
import { defineStateTool, needed } from "./state-tool.js";
import type { Tool } from "./tool.js";

const status = z.enum(["pending", "in_progress", "completed", "done", "cancelled"]);

const todo = z.looseObject({
  id: z.string().optional(),
  content: z.string().optional(),
  status: status.optional(),
  priority: z.enum(["high", "medium", "low"]).optional(),
});

export const todoTools: Tool[] = [
  defineStateTool({
    name: "taskTodos",
    description: "The task list that all sessions of this project share. create adds to it.",
    args: {
      action: z.enum(["create", "update", "list", "get", "clear"]),
      todos: z.array(todo).min(1).max(1000).optional(),
      id: z.string().optional(),
      status: status.optional(),
    },
    async run({ action, todos, id, status }, actor, state) {
      const report = async (): Promise<object> => {
        if (action === "create") return state.createTodos(actor, needed(todos, "todos", action));
        if (action === "clear") return state.clearTodos(actor);
        if (action === "update") {
          const inputs = todos ?? [{ id: needed(id, "id", action), status: needed(status, "status", action) }];
          return state.updateTodos(
            actor,
            inputs.map((input) => ({ id, ...(status && { status }), ...input })),
          );
        }
        const list = await state.TodoList.read(actor.folder);
        if (action === "get") return list.report([list.find(needed(id, "id", action))]);
        return list.report(list.todos.filter((one) => !status || one.status === state.statusOf(status)));
      };
      return [await report(), state.TODOS_FILE];
    },
  }),
];
