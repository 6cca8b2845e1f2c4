import { distance } from "fastest-levenshtein";
import { listed } from "../state/todos/dependencies.js";
import type { Todo } from "../state/todos/list.js";

const LEAST_LIKENESS = 0.6;
/** The best match must lead the next by more than this. */
const LEAD = 0.1;
const LIKENESS_OF_A_PART = 0.8;
const SHORTEST_PART = 3;
/** Edit distance takes quadratic time, and the list's lock is held meanwhile. */
const COMPARED_CHARACTERS = 300;

/** Titles with the same key are the same title. */
export function titleKey(title: string): string {
  return title.normalize().trim().replace(/\s+/g, " ").toLowerCase();
}

function likeness(wanted: string, title: string): number {
  const [a, b] = [wanted.slice(0, COMPARED_CHARACTERS), title.slice(0, COMPARED_CHARACTERS)];
  const spelling = 1 - distance(a, b) / Math.max(a.length, b.length);
  const isPart = wanted.length >= SHORTEST_PART && title.includes(wanted);
  return Math.max(spelling, isPart ? LIKENESS_OF_A_PART : 0);
}

function named(todos: readonly Todo[]): string {
  return listed(todos.map(({ id, content }) => `${JSON.stringify(content.slice(0, 200))} (${id})`));
}

/** The one of `todos` that `title` means: by its title, else by its id, else by likeness. */
export function matchTitle(todos: readonly Todo[], title: string, fuzzy: boolean): Todo {
  const wanted = titleKey(title);
  const shown = JSON.stringify(title.slice(0, 200));
  if (todos.length === 0) throw new Error("this session has no todos. Add some with todo_write.");
  const ranked = todos
    .map((todo) => ({ todo, score: likeness(wanted, titleKey(todo.content)) }))
    .sort((a, b) => b.score - a.score);
  const best = ranked[0]?.score ?? 0;
  const near = fuzzy && best >= LEAST_LIKENESS && !/^todo-\d+$/.test(wanted);
  const matches = [
    todos.filter(({ content }) => content === title),
    todos.filter(({ content }) => titleKey(content) === wanted),
    todos.filter(({ id }) => id === title.trim()),
    near ? ranked.filter(({ score }) => best - score <= LEAD).map(({ todo }) => todo) : [],
  ].find((some) => some.length > 0);
  if (!matches?.[0])
    throw new Error(`no todo of this session matches ${shown}. Use one of ${named(ranked.map(({ todo }) => todo))}.`);
  if (matches.length === 1) return matches[0];
  throw new Error(`${shown} matches ${matches.length} todos: ${named(matches)}. Give the exact title or the id.`);
}
