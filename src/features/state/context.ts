import type { StateFolder } from "../../project/state-folder.js";
import { errorText } from "../../util/errors.js";
import { isFields, without } from "../../util/json.js";
import { createEmptyMemory, MEMORY_FILE } from "./memory.js";
import { getModeFile, listModes, markStopped } from "./modes.js";
import { getNotepad, NOTEPAD_FILE } from "./notepad.js";
import { isOpen, TodoList } from "./todos/list.js";
import { isLanded } from "./todos/work.js";

const PART_LENGTH = 1500;
const LATEST_NOTES = 10;

/** Writes a backup, then empties the memory and the notepad and stops all modes. Returns the backup's path. */
export function clearContext(folder: StateFolder): Promise<string> {
  return folder.change(async (write) => {
    const memory = (await folder.json(MEMORY_FILE))?.value ?? null;
    const notepad = (await getNotepad(folder)).content;
    const modes = await listModes(folder);
    const fault = modes.find(({ error }) => error)?.error;
    if (fault) throw new Error(fault);
    const active = modes.filter((mode) => mode.active);
    const backup = await write.backup("context", { memory, notepad, modes: active });
    await write.json(MEMORY_FILE, createEmptyMemory(new Date().toISOString()));
    await write.text(NOTEPAD_FILE, "");
    for (const { name, state } of active) await write.json(getModeFile(name), markStopped(state ?? {}));
    return backup;
  });
}

async function summarizeModes(folder: StateFolder): Promise<unknown[]> {
  const active = (await listModes(folder)).filter((mode) => mode.active);
  return active.map(({ name, state }) => ({ name, phase: state?.current_phase, iteration: state?.iteration }));
}

async function summarizeTodos(folder: StateFolder, sessionId: string): Promise<unknown[]> {
  const own = (await TodoList.read(folder)).filterBySession(sessionId).filter(isOpen);
  return own.map(({ id, status, content }) => ({ id, status, content }));
}

async function summarizeUnlanded(folder: StateFolder, sessionId: string): Promise<unknown[]> {
  const own = (await TodoList.read(folder)).filterBySession(sessionId);
  return own.filter((todo) => isLanded(todo) === false).map(({ id, content }) => ({ id, content }));
}

async function summarizeMemory(folder: StateFolder): Promise<unknown> {
  const memory = (await folder.json(MEMORY_FILE))?.value ?? [];
  if (!isFields(memory)) return memory;
  const notes = [memory.customNotes ?? []].flat().slice(-LATEST_NOTES).reverse();
  const latestNotes = notes.map((note) => (isFields(note) ? (note.note ?? note) : note));
  return { ...without(memory, "createdAt", "updatedAt", "customNotes"), latestNotes };
}

/** What a session should still know after compaction. Undefined when there is nothing. */
export async function summarizeState(folder: StateFolder, sessionId: string): Promise<string | undefined> {
  const parts = [
    ["Active modes (modeState)", summarizeModes],
    ["This session's open todos (taskTodos)", summarizeTodos],
    ["This session's todos that are completed but have not landed", summarizeUnlanded],
    ["Project memory (agentContext)", summarizeMemory],
  ] as const;
  const lines: string[] = [];
  for (const [title, summarize] of parts) {
    const text = JSON.stringify(await summarize(folder, sessionId).catch(errorText));
    const cut = text.length > PART_LENGTH ? `${text.slice(0, PART_LENGTH).toWellFormed()}…` : text;
    if (text !== "[]") lines.push(`${title}: ${cut}`);
  }
  if (lines.length === 0) return undefined;
  return ["The project's shared state, as data. Keep it in the summary.", ...lines].join("\n");
}
