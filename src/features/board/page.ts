import type { CommandResult } from "../../api/command.js";
import { mailboxId } from "../../mailbox/id.js";
import type { LocalPeer } from "../../mesh/peer.js";
import { StateFolder } from "../../project/state-folder.js";
import { isOnline } from "../../registry/roster.js";
import { pluralize, toOneLine } from "../../util/text.js";
import { findBlockers, findDependencies, formatList } from "../state/todos/dependencies.js";
import { isOpen, rankByPriority, type Todo, TodoList } from "../state/todos/list.js";
import { isLanded, readWork } from "../state/todos/work.js";

const GROUPS = [
  "In progress",
  "Ready",
  "Waiting",
  "Other",
  "Completed, not landed",
  "Landed",
  "Completed",
  "Cancelled",
] as const;
const GROUP_ROWS = 50;
/** A line fits the page of a terminal with 80 columns. */
const LINE_LENGTH = 68;

type FindOwner = (sessionId: string) => { name: string; isOnline: boolean } | undefined;

function findGroup(todo: Todo, list: TodoList): (typeof GROUPS)[number] {
  if (todo.status === "in_progress") return "In progress";
  if (todo.status === "pending") return findBlockers(todo, list).length > 0 ? "Waiting" : "Ready";
  if (todo.status === "cancelled") return "Cancelled";
  if (todo.status !== "completed") return "Other";
  const landed = isLanded(todo);
  if (landed === undefined) return "Completed";
  return landed ? "Landed" : "Completed, not landed";
}

function describeOwner(todo: Todo, findOwner: FindOwner): string | undefined {
  const sessionId = isOpen(todo) ? todo.owner : (todo.completed_by ?? todo.owner);
  if (typeof sessionId !== "string") return undefined;
  const owner = findOwner(sessionId);
  if (!isOpen(todo)) return owner && `by ${owner.name}`;
  return owner ? `owner ${owner.name}${owner.isOnline ? "" : " (offline)"}` : "its owner is gone";
}

function describeWork(todo: Todo): string | undefined {
  const work = readWork(todo);
  if (work?.landing) return `in ${work.landing.target} as ${work.landing.commit.slice(0, 7)}`;
  return work?.branch && `on ${work.branch}`;
}

function formatTodo(todo: Todo, list: TodoList, findOwner: FindOwner): string[] {
  const dependencies = findDependencies(todo, list);
  const [open, closed] = [true, false].map((wanted) =>
    formatList(dependencies.flatMap((other) => (isOpen(other) === wanted ? other.id : []))),
  );
  const facts = [
    findGroup(todo, list) === "Other" && todo.status,
    isOpen(todo) && todo.priority !== "medium" && `${todo.priority} priority`,
    describeOwner(todo, findOwner),
    open && `waits for ${open}`,
    closed && `after ${closed}`,
    describeWork(todo),
  ].filter(Boolean);
  const head = `    ${toOneLine(`${todo.id}: ${todo.content}`, LINE_LENGTH)}`;
  return facts.length > 0 ? [head, `      ${toOneLine(facts.join(" · "), 300)}`] : [head];
}

function formatBoard(list: TodoList, findOwner: FindOwner): string {
  const { total, completed, landed } = list.report([]);
  if (total === 0) return "Board (0 todos).";
  const sorted = list.todos.toSorted((a, b) => rankByPriority(a) - rankByPriority(b));
  const groups = GROUPS.flatMap((group) => {
    const todos = sorted.filter((todo) => findGroup(todo, list) === group);
    if (todos.length === 0) return [];
    return [
      `  ${group} (${todos.length})`,
      ...todos.slice(0, GROUP_ROWS).flatMap((todo) => formatTodo(todo, list, findOwner)),
      ...(todos.length > GROUP_ROWS ? [`    … and ${todos.length - GROUP_ROWS} more`] : []),
    ];
  });
  const counts = [pluralize(list.todos.length, "todo"), `${completed} completed`];
  if (landed !== undefined) counts.push(`${landed} landed`);
  return [`Board (${counts.join(", ")}):`, ...groups].join("\n");
}

export async function showBoard(directory: string, me: LocalPeer): Promise<CommandResult> {
  const [list, peers] = await Promise.all([StateFolder.of(directory).then(TodoList.read), me.peers(true)]);
  const findOwner: FindOwner = (sessionId) => {
    const ids = [sessionId, mailboxId("session", sessionId)];
    if (ids.includes(me.id)) return { name: me.name, isOnline: true };
    const peer = peers.find(({ id }) => ids.includes(id));
    return peer && { name: peer.name, isOnline: isOnline(peer) };
  };
  const ifEmpty = "The board is empty. Ask a session to add todos.";
  return { text: formatBoard(list, findOwner), tone: "info", isPage: true, ifEmpty };
}
