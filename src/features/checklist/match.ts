import { distance } from "fastest-levenshtein";
import { formatList } from "../state/todos/dependencies.js";
import type { Todo } from "../state/todos/list.js";

const MIN_SIMILARITY = 0.6;
/** The best match must score this much more than the next one. */
const MIN_LEAD = 0.1;
const SUBSTRING_SIMILARITY = 0.8;
const MIN_SUBSTRING_LENGTH = 3;
/** Edit distance takes quadratic time, and the list's lock is held meanwhile. */
const COMPARED_CHARACTERS = 300;

/** Titles with the same key are the same title. */
export function normalizeTitle(title: string): string {
  return title.normalize().trim().replace(/\s+/g, " ").toLowerCase();
}

function scoreSimilarity(wanted: string, title: string): number {
  const [a, b] = [wanted.slice(0, COMPARED_CHARACTERS), title.slice(0, COMPARED_CHARACTERS)];
  const spelling = 1 - distance(a, b) / Math.max(a.length, b.length);
  const isPart = wanted.length >= MIN_SUBSTRING_LENGTH && title.includes(wanted);
  return Math.max(spelling, isPart ? SUBSTRING_SIMILARITY : 0);
}

function formatTodos(todos: readonly Todo[]): string {
  return formatList(todos.map(({ id, content }) => `${JSON.stringify(content.slice(0, 200))} (${id})`));
}

/** Finds the todo that `title` refers to: by title, then by id, then by similarity. */
export function matchTitle(todos: readonly Todo[], title: string, fuzzy: boolean): Todo {
  const wanted = normalizeTitle(title);
  const shown = JSON.stringify(title.slice(0, 200));
  if (todos.length === 0) throw new Error("this session has no todos. Add some with todo_write.");
  const ranked = todos
    .map((todo) => ({ todo, score: scoreSimilarity(wanted, normalizeTitle(todo.content)) }))
    .sort((a, b) => b.score - a.score);
  const best = ranked[0]?.score ?? 0;
  const near = fuzzy && best >= MIN_SIMILARITY && !/^todo-\d+$/.test(wanted);
  const matches = [
    todos.filter(({ content }) => content === title),
    todos.filter(({ content }) => normalizeTitle(content) === wanted),
    todos.filter(({ id }) => id === title.trim()),
    near ? ranked.filter(({ score }) => best - score <= MIN_LEAD).map(({ todo }) => todo) : [],
  ].find((some) => some.length > 0);
  const nearestFirst = ranked.map(({ todo }) => todo);
  if (!matches?.[0])
    throw new Error(`no todo of this session matches ${shown}. Use one of ${formatTodos(nearestFirst)}.`);
  if (matches.length === 1) return matches[0];
  throw new Error(`${shown} matches ${matches.length} todos: ${formatTodos(matches)}. Give the exact title or the id.`);
}
