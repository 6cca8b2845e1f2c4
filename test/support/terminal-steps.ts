/** What the tests of the TUI do again and again. */
import assert from "node:assert/strict";
import { after, afterEach, before } from "node:test";
import { type Client, client } from "./mesh.js";
import type { Sought, Terminal, TerminalOptions } from "./terminal.js";
import { World } from "./world.js";

export const HOME_SCREEN = "Ask anything";
export const BADGE = /⇄ .+ · \d+ online/;
/** How a dialog offers Esc: at the foot of a page, or after the last word of its title. */
const DIALOG_HINT = /esc (back|close)|\S+ {2,}esc\b(?! interrupt)/;

/** One world, one terminal and a library client "bot" for all tests of a file. They are set once the tests run. */
export function sharedTerminal(project: string, options: Partial<TerminalOptions> = {}) {
  const shared = {} as { world: World; terminal: Terminal; bot: Client };
  before(async () => {
    shared.world = await World.create();
    shared.bot = await client(shared.world, { name: "bot" });
    shared.terminal = await shared.world.terminal(project, options);
    await shared.terminal.waitFor(BADGE);
  });
  afterEach(() => tidy(shared.terminal));
  after(() => shared.world.close());
  return shared;
}

/** Closes a dialog and empties the prompt. Ctrl+C exits at an empty prompt, so there has to be a draft. */
export async function tidy(terminal: Terminal) {
  const findDialog = () => DIALOG_HINT.exec(terminal.screen())?.[0];
  // A host that reads Esc and the next key together takes them for one key, so each Esc has to show its effect first.
  for (let dialogs = 0; dialogs < 3 && findDialog(); dialogs++) await dismiss(terminal, findDialog());
  await terminal.write("§");
  await terminal.press("ctrl+c");
  await terminal.waitForGone("§");
}

/** Runs a line with one Enter. The result has to be new on screen, so an earlier toast cannot pass for it. */
export async function run(terminal: Terminal, line: string, result: Sought) {
  await terminal.waitForGone(result);
  await terminal.submit(line);
  return terminal.waitFor(result);
}

export async function dismiss(terminal: Terminal, dialog: Sought) {
  await terminal.press("escape");
  await terminal.waitForGone(dialog);
}

export async function goHome(terminal: Terminal) {
  if (!terminal.shows(HOME_SCREEN)) await run(terminal, "/new", HOME_SCREEN);
}

/** Waits for the first request that has `text` in a user message, in whichever session. */
export function modelReads(world: World, terminal: Terminal, text: string) {
  const find = () => world.model.requests.find((request) => request.userText.includes(text));
  return terminal.until(find, `the model to read ${JSON.stringify(text)}`);
}

/** Sends a prompt, waits until its answer is on screen, and returns its request. */
export async function chat(world: World, terminal: Terminal, text: string) {
  const answer = `Answer ${world.model.requests.length}.`;
  const remove = world.model.rule(({ userText }) => (userText.includes(text) ? { text: answer } : undefined));
  await run(terminal, text, answer).finally(remove);
  await terminal.waitForGone("interrupt");
  return modelReads(world, terminal, text);
}

/** Starts a turn that stays open until the returned function is called. */
export async function startTurn(world: World, terminal: Terminal, text: string) {
  let release = () => {};
  const held = new Promise<undefined>((resolve) => {
    release = () => resolve(undefined);
  });
  const remove = world.model.rule(({ news }) => (news.includes(text) ? held : undefined));
  await run(terminal, text, "interrupt");
  await modelReads(world, terminal, text);
  return async () => {
    remove();
    release();
    await terminal.waitForGone("interrupt");
  };
}

export async function withoutTheModel({ model }: World, steps: () => Promise<unknown>) {
  const before = model.requests.length;
  await steps();
  assert.deepEqual(
    model.requests.slice(before).map((request) => request.news),
    [],
  );
}

/** The name in the badge. */
export async function readShownName(terminal: Terminal) {
  return /⇄ (.+?) · \d+ online/.exec(await terminal.waitFor(BADGE))?.[1] as string;
}
