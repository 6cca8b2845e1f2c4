import { z } from "zod";
import type { Tool } from "../../api/tool.js";
import { defineStateTool } from "../state/define-tool.js";

const title = z.string().refine((text) => text.trim() !== "", "it is empty");
/** "completed" and "cancelled" are accepted because the project's list and the host's own todo tool use them. */
const status = z.enum(["pending", "in_progress", "done", "completed", "cancelled"]);
const notes = z.string().optional();

const load = () => import("./checklist.js");

export const checklistTools: Tool[] = [
  defineStateTool({
    name: "todo_write",
    effect: "store",
    description:
      "Sets this session's complete todo list, which is its part of the project's list. Items keep their id by title. Your items that you leave out are removed, also those made with taskTodos.",
    args: { todos: z.array(z.object({ title, status, notes })).max(1000) },
    run: async ({ todos }, actor, _, context) => (await load()).writeChecklist(actor, todos, context),
  }),
  defineStateTool({
    name: "todo_update",
    effect: "store",
    description:
      "Changes one of this session's todos, found by title or id, and shows them all. Unless fuzzy is false, a near title or a part of one will do.",
    args: { title, status: status.optional(), notes, rename_to: title.optional(), fuzzy: z.boolean().default(true) },
    run: async (change, actor, _, context) => (await load()).updateChecklist(actor, change, context),
  }),
];
