import { isDeepStrictEqual } from "node:util";
import type { StateFolder } from "../../project/state-folder.js";
import { type Fields, isFields, without } from "../../util/json.js";

export const MEMORY_FILE = "project-memory.json";

export function createEmptyMemory(now: string): Fields {
  return {
    techStack: { languages: [], frameworks: [], databases: [] },
    customNotes: [],
    createdAt: now,
    updatedAt: now,
  };
}

function readName(item: unknown): string | undefined {
  return isFields(item) && typeof item.name === "string" ? item.name.trim().toLowerCase() : undefined;
}

function mergeByName(before: unknown[], patch: unknown[]): unknown[] {
  const items = [...before];
  const places = new Map(items.map((item, at) => [readName(item), at]));
  for (const item of patch) {
    const at = places.get(readName(item)) ?? items.length;
    places.set(readName(item), at);
    items[at] = merge(items[at], item);
  }
  return items;
}

function mergeFields(before: Fields, patch: Fields): Fields {
  const fields = new Map(Object.entries(before));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, merge(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

function merge(before: unknown, patch: unknown): unknown {
  if (isFields(patch)) return mergeFields(isFields(before) ? before : {}, patch);
  if (!Array.isArray(patch)) return patch;
  const items = Array.isArray(before) ? before : [];
  // Models fill in the whole shape, so an empty list must not erase the named items that are there.
  const isNamed = (patch.length > 0 ? patch : items).every((item) => readName(item) !== undefined);
  return isNamed ? mergeByName(items, patch) : patch;
}

/** Models often send back notes that they have just read, with their timestamps. Those are not added again. */
function appendNotes(before: unknown, added: unknown, now: string): unknown[] {
  const notes = [before ?? []].flat();
  const fresh = [added]
    .flat()
    .filter((note) => !(isFields(note) && note.timestamp && notes.some((old) => isDeepStrictEqual(old, note))));
  return [...notes, ...fresh.map((note) => ({ ...(isFields(note) ? note : { note }), timestamp: now }))];
}

export async function getMemory(folder: StateFolder): Promise<object> {
  const memory = (await folder.json(MEMORY_FILE))?.value ?? createEmptyMemory(new Date().toISOString());
  return typeof memory === "object" ? memory : { value: memory };
}

/** Returns the time of the change. */
function changeMemory(folder: StateFolder, change: (before: Fields, now: string) => Fields): Promise<string> {
  return folder.change(async (write) => {
    const now = new Date().toISOString();
    const stored = await folder.json(MEMORY_FILE);
    const value = stored?.value ?? createEmptyMemory(now);
    const before = isFields(value) ? value : { value };
    const createdAt = before.createdAt ?? stored?.modifiedAt;
    await write.json(MEMORY_FILE, { ...change(before, now), createdAt, updatedAt: now });
    return now;
  });
}

export function setMemory(folder: StateFolder, memory: Fields): Promise<string> {
  return changeMemory(folder, () => memory);
}

export function updateMemory(folder: StateFolder, patch: Fields): Promise<string> {
  return changeMemory(folder, (before, now) => {
    if (patch.customNotes === undefined || patch.customNotes === null) return mergeFields(before, patch);
    const customNotes = appendNotes(before.customNotes, patch.customNotes, now);
    return { ...mergeFields(before, without(patch, "customNotes")), customNotes };
  });
}
