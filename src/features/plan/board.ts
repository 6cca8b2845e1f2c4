import { digest } from "../../util/text.js";
import { createTodos, StateFolder, TodoList } from "../state/actions.js";
import { saveApprovedPlan } from "../state/approved-plans.js";
import { isOpen } from "../state/todos/list.js";
import type { Step } from "./parser/steps.js";

/** Puts the steps on the board in one write, and returns their ids. Each todo's `plan` field prevents a second approval. */
export async function addStepsToBoard(
  directory: string,
  sessionId: string,
  file: string,
  plan: string,
  steps: readonly Step[],
): Promise<string[]> {
  const mark = digest(12, JSON.stringify(steps));
  const folder = await StateFolder.of(directory);
  const { todos } = await TodoList.read(folder);
  if (todos.some((todo) => isOpen(todo) && String(todo.plan).endsWith(`#${mark}`)))
    throw new Error(`the steps of ${file} are on the board already. Tell a session to work the board.`);
  await saveApprovedPlan(folder, mark, plan);
  const label = (number: Step["number"]): string => `step ${number}`;
  const created = await createTodos(
    { folder, sessionId, findOtherName: async () => undefined },
    steps.map(({ number, text, needs }) => ({
      id: label(number),
      content: text,
      depends_on: needs.map(label),
      plan: `${file}#${mark}`,
    })),
  );
  return created.todos.map(({ id }) => id);
}
