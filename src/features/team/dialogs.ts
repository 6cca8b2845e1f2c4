/** The dialogs of /peers: the list of rows, and what the user can do with one. A permission is only shown. */
import { z } from "zod";
import { formatActivity, formatAge, formatCost, formatTokens, type Row } from "../../api/rows.js";
import type { Choice, Dialogs } from "../../api/screen.js";
import { commandResult, listRows, type TerminalEnv, type View } from "../../api/terminal.js";
import { formatNeed, isPrompt } from "../../registry/needs.js";
import { makePrintable, pluralize, quoteWrapped, toOneLine } from "../../util/text.js";
import { readInbox, writeTo } from "../messaging/terminal.js";

/** The widest that the hosts make a dialog, and what its margins take. */
const DIALOG_COLUMNS = 88;
const DIALOG_MARGINS = 14;
const TOAST_LINES = 2;

const peeked = z.object({ answer: z.string().optional(), noAnswer: z.string(), changes: z.string() });

type Action = () => Promise<unknown> | undefined;

function measureRoom({ screen }: TerminalEnv): number {
  return Math.max(Math.min(screen.columns(), DIALOG_COLUMNS) - DIALOG_MARGINS, 30);
}

function toChoice(row: Row, project: string | undefined, room: number): Choice<string> {
  const now = Date.now();
  const title = toOneLine(row.name, 24);
  const footer = [
    `${row.state} ${formatAge(row.since, now)}`.trimEnd(),
    row.queued > 0 && `${row.queued} queued`,
    formatCost(row.usage) || (row.usage && `${formatTokens(row.usage)} tok`),
  ]
    .filter(Boolean)
    .join(" · ");
  const facts = [formatActivity(row, now), row.project === project ? row.todo : row.directory];
  const description = toOneLine(facts.filter(Boolean).join(" · "), Math.max(room - title.length - footer.length, 8));
  return { title, value: row.id, description, footer };
}

function formatFacts(row: Row, canOpen: boolean): string[] {
  const now = Date.now();
  const { needs, usage } = row;
  const isAtPrompt = needs.some(isPrompt);
  const where = canOpen ? "Open its session" : `Go to the terminal of "${row.parent ?? row.name}"`;
  const facts = {
    Now: needs.length === 0 && formatActivity(row, now),
    Parent: row.parent,
    Todo: row.todo,
    Branch: row.branch,
    Used: usage && [`${formatTokens(usage)} tokens`, formatCost(usage)].filter(Boolean).join(", "),
    Folder: row.directory,
  };
  return [
    ...needs.map((need) => `Needs you (${formatAge(need.since, now)}): ${formatNeed(need)}`),
    ...(isAtPrompt ? [`${where} to answer in OpenCode's own prompt.`] : []),
    ...Object.entries(facts).flatMap(([name, value]) => (value ? `${name}: ${value}` : [])),
    ...row.notes,
  ];
}

async function peek(env: TerminalEnv, dialogs: Dialogs, row: Row, canOpen: boolean): Promise<void> {
  const width = measureRoom(env);
  const { answer, noAnswer, changes } = peeked.parse(await env.ask("peerPeek", { peer: row.id, width }));
  const text = [
    formatFacts(row, canOpen).join("\n"),
    makePrintable(changes),
    answer ? `Its last answer:\n${quoteWrapped(answer, "", width)}` : makePrintable(noAnswer),
  ];
  await dialogs.page({ title: `"${row.name}" (${row.state})`, text: text.join("\n\n") });
}

async function stop(env: TerminalEnv, { id }: Row): Promise<void> {
  env.toast(commandResult.parse(await env.ask("peerStop", { peer: id })));
}

/** A check may outlast any one request, so the server answers null until the landing has ended. */
async function land(env: TerminalEnv, dialogs: Dialogs, { id, name }: Row): Promise<void> {
  const choices = [
    { title: "Land", value: true, description: "if the project's check passes on the merge" },
    { title: "Cancel", value: false },
  ];
  if (!(await dialogs.select(`Land the work of "${name}"?`, "", choices))) return;
  env.toast({ text: `Landing the work of "${name}"…`, tone: "info" });
  let answer = await env.ask("peerLand", { peer: id });
  while (answer === null) answer = await env.ask("peerLanded", { peer: id });
  const result = commandResult.parse(answer);
  const [first = "", ...rest] = result.text.split("\n");
  env.toast({ ...result, text: [first, ...rest.slice(-TOAST_LINES)].join("\n") });
  if (rest.length > TOAST_LINES && env.screen.isFree())
    await dialogs.page({ title: `Landing of "${name}"`, text: makePrintable(result.text) });
}

/** Only the actions that apply to this row. An older server can only write. */
function listActions(env: TerminalEnv, dialogs: Dialogs, row: Row): Choice<Action>[] {
  const { showSession } = env.screen;
  const { sessionId, held, isWorker, isOnline } = row;
  const team = env.view?.team;
  const canOpen = showSession !== undefined && sessionId !== undefined && team?.openable.includes(row.id) === true;
  const hasSession = sessionId !== undefined;
  const canLand = isWorker && row.project === team?.project && row.directory !== team.own?.directory;
  const offer = (applies: boolean, title: string, description: string, value: Action): Choice<Action>[] =>
    applies ? [{ title, description, value }] : [];
  return [
    ...offer(true, "Write", "send it a message", () => writeTo(env, dialogs, row)),
    ...offer(hasSession, "Peek", "its state, last answer and changes", () => peek(env, dialogs, row, canOpen)),
    ...offer(held > 0, "Held mail", `accept or drop ${pluralize(held, "message")}`, () =>
      readInbox(env, dialogs, row.id),
    ),
    ...offer(canOpen, "Open", "show its session here", () => void (sessionId && showSession?.(sessionId))),
    ...offer(hasSession && isOnline, "Stop", "end its turn", () => stop(env, row)),
    ...offer(canLand, "Land", "merge its branch", () => land(env, dialogs, row)),
  ];
}

/** Esc in the actions, and the end of a peek, go back to the list. */
export async function showPeers(
  env: TerminalEnv,
  dialogs: Dialogs,
  first: View,
  onlyWrites: boolean,
): Promise<boolean> {
  for (let view = first; ; view = env.view ?? view) {
    const rows = listRows(view);
    const title = `Other OpenCode sessions (${rows.length})`;
    if (rows.length === 0) {
      const lines = [`${title}. Start OpenCode in another terminal to see it here.`, `You are "${view.name}".`];
      return env.toast({ text: [...lines, ...view.problems.map((one) => `Problem: ${one}`)].join("\n"), tone: "info" });
    }
    const choices = rows.map((row) => toChoice(row, view.team?.project, measureRoom(env)));
    const id = await dialogs.select(
      title,
      `You are "${view.name}". Pick one${onlyWrites ? " to write to" : ""}.`,
      choices,
    );
    // The row may have changed while the list was open.
    const row = [...listRows(env.view ?? view), ...rows].find((one) => one.id === id);
    if (!row) return true;
    const actions = listActions(env, dialogs, row);
    const hint = toOneLine(formatActivity(row, Date.now()), measureRoom(env));
    const named = actions.map((action) => ({ ...action, value: action.title }));
    const picked =
      onlyWrites || actions.length === 1 ? "Write" : await dialogs.select(`"${row.name}" (${row.state})`, hint, named);
    await actions.find((action) => action.title === picked)?.value();
    if (picked !== undefined && picked !== "Peek") return true;
  }
}
