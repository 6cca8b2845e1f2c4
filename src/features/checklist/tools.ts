import { z } from "zod";
import type { Tool } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import { type Answer, defineStateTool } from "../state/define-tool.js";
import type { ChecklistChange } from "./checklist.js";

const title = z.string().refine((text) => text.trim() !== "", "it is empty");
/** "completed" and "cancelled" are accepted because the project's list and the host's own todo tool use them. */
const status = z.enum(["pending", "in_progress", "done", "completed", "cancelled"]);
const notes = z.string().optional();

const loadChecklist = () => import("./checklist.js");

async function buildAnswer({ report, named }: ChecklistChange, context: ToolContext): Promise<Answer> {
  const { tellCreators } = await import("../state/todos/notice.js");
  const { TODOS_FILE } = await import("../state/todos/list.js");
  return [{ ...report, warning: await tellCreators(named, context) }, TODOS_FILE];
}

export const checklistTools: Tool[] = [
  defineStateTool({
    name: "todo_write",
    description:
      "Sets this session's complete todo list, which is its part of the project's list. Items keep their id by title. Your items that you leave out are removed, also those made with taskTodos.",
    args: { todos: z.array(z.object({ title, status, notes })).max(1000) },
    run: async ({ todos }, actor, _, context) =>
      buildAnswer(await (await loadChecklist()).writeChecklist(actor, todos), context),
  }),
  defineStateTool({
    name: "todo_update",
    description:
      "Changes one of this session's todos, found by title or id, and shows them all. Unless fuzzy is false, a near title or a part of one will do.",
    args: { title, status: status.optional(), notes, rename_to: title.optional(), fuzzy: z.boolean().default(true) },
    run: async (change, actor, _, context) =>
      buildAnswer(await (await loadChecklist()).updateChecklist(actor, change), context),
  }),
];
