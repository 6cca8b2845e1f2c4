/** One terminal of 80 columns supervises one team. Each test goes on from the one before. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { VERSION } from "../../../support/host.js";
import { client } from "../../../support/mesh.js";
import { call } from "../../../support/model.js";
import { dismiss, run, sharedTerminal, withoutTheModel } from "../../../support/terminal-steps.js";

const shared = sharedTerminal("app", { options: { name: "lead" }, ask: ["shell"], columns: 80, rows: 40 });
const PEERS = "Other OpenCode sessions";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a bell also ends the sequence that sets a title.
const TITLE_SEQUENCE = /\x1b\][^\x07\x1b]*\x07/g;
const countBells = () => shared.terminal.output().replace(TITLE_SEQUENCE, "").split("\x07").length - 1;

/** Has the lead's model make these calls, and waits for the end of its turn. */
async function lead(prompt: string, ...calls: [tool: string, args: object][]) {
  const { world, terminal } = shared;
  const replies = [...calls.map(([tool, args]) => ({ tool, args })), { text: `Did: ${prompt}` }];
  const remove = world.model.rule(({ userText }) => (userText.includes(prompt) ? replies.shift() : undefined));
  await terminal.submit(prompt);
  await terminal.until(() => replies.length === 0, "the lead's calls", 180_000).finally(remove);
}

async function choose(title: string) {
  const { terminal } = shared;
  await terminal.write(title);
  await terminal.press("enter");
}

async function act(name: string, action: string) {
  const { terminal } = shared;
  await run(terminal, "/peers", PEERS);
  await choose(name);
  await terminal.waitFor("send it a message");
  await choose(action);
}

test("a terminal lists its own workers, and rings once for the one that fails", async () => {
  const { world, terminal } = shared;
  const file = VERSION === 1 ? { filePath: "api.txt", content: "api" } : { path: "api.txt", content: "api" };
  world.model.rule(({ userText, news }) => {
    if (userText.includes("Start the team")) return undefined;
    if (userText.includes("Think for ever")) return { text: "Thinking", finish: "hang" };
    if (userText.includes("Fail at once")) return { status: 401, message: "bad key" };
    if (userText.includes("Write the API") && !news.includes("Write the API") && !news.includes("CALL"))
      return news.includes("todo-1") ? undefined : { text: `The API is written. ${"It is long. ".repeat(12)}END` };
    return undefined;
  });
  const todos = [
    { id: "a", content: "Write the API" },
    { content: "Test it", depends_on: ["a"] },
  ];
  const steps = [call("taskTodos", { action: "claim", id: "todo-1" }), call("write", file)];
  await lead(
    "Start the team",
    ["taskTodos", { action: "create", todos }],
    ["spawn_agent", { name: "ann", worktree: true, prompt: ["Write the API", ...steps].join("\n") }],
    ["spawn_agent", { name: "bob", prompt: "Think for ever" }],
    ["spawn_agent", { name: "cy", prompt: "Fail at once" }],
  );
  await terminal.waitFor(/! cy needs you <?\d+m failed: .*bad key/, 120_000);
  await terminal.waitFor("1 needs you");
  await terminal.waitFor(/│.*END/, 120_000);
  // A report is on screen before it wakes the lead, and the next tests allow no model request.
  const hasBoth = ({ userText }) => ["Start the team", "bad key", "END\n"].every((part) => userText.includes(part));
  await terminal.until(() => world.model.requests.some(hasBoth), "the lead's model to read both reports");
  await terminal.waitForGone("interrupt");
  assert.equal(countBells(), 1);
  const quoted = terminal
    .screen()
    .split("\n")
    .filter((line) => /is long|END/.test(line));
  assert.ok(quoted.length > 1 && quoted.every((line) => line.includes("│ ")), terminal.screen());
});

test("the sidebar and /peers have the same rows, who needs the user first", async () => {
  const { world, terminal } = shared;
  terminal.resize(140);
  await terminal.waitFor(/• cy needs user[\s\S]*• bob working/);
  await terminal.waitFor("• ann finished");
  terminal.resize(80);
  await terminal.waitForGone("• cy");
  await withoutTheModel(world, async () => {
    await run(terminal, "/peers", /cy +failed: .* needs user[\s\S]*bob .* working/);
    await dismiss(terminal, PEERS);
  });
});

test("/peers-board shows todos with owners and dependencies", async () => {
  const { world, terminal } = shared;
  await withoutTheModel(world, () =>
    run(terminal, "/peers-board", /Board \(2 todos[\s\S]*todo-2: Test it.*\n.*waits for todo-1/),
  );
  await dismiss(terminal, "Board (");
});

test("/peers peeks at a finished worker and lands its work", async () => {
  const { world, terminal } = shared;
  await world.git(terminal.directory, "config", "user.name", "test");
  await world.git(terminal.directory, "config", "user.email", "test@example.invalid");
  await withoutTheModel(world, async () => {
    await act("ann", "Peek");
    await terminal.waitFor(/Parent: lead[\s\S]*api\.txt[\s\S]*│ The API is written/);
    await terminal.press("escape");
    await terminal.waitFor(PEERS);
    await dismiss(terminal, PEERS);
    await act("ann", "Land");
    await terminal.waitFor('Land the work of "ann"?');
    await terminal.press("enter");
    await terminal.waitFor("landed: ", 120_000);
    assert.equal(await readFile(join(terminal.directory, "api.txt"), "utf8"), "api");
  });
});

test("/peers accepts another peer's held mail, for which the terminal rings once", async () => {
  const { world, terminal, bot } = shared;
  // A client is of the project that its process is in.
  const cwd = process.cwd();
  process.chdir(terminal.directory);
  const wary = await client(world, { name: "wary", inboundPolicy: "hold" }).finally(() => process.chdir(cwd));
  const id = await bot.post("wary", "let me in");
  await terminal.waitFor('"wary" needs you: held mail');
  await act("wary", "Held mail");
  await terminal.waitFor("Held (1 message)");
  await terminal.press("enter");
  await terminal.waitFor("a accept");
  terminal.type("a");
  await wary.received("let me in");
  assert.equal(await bot.final(id), "delivered");
  assert.equal(countBells(), 2);
});

test("/peers stops a worker", async () => {
  const { terminal } = shared;
  await act("bob", "Stop");
  await terminal.waitFor('Stopped "bob"');
  await terminal.waitForGone('Stopped "bob"');
  await run(terminal, "/peers", /bob .* stopped/);
  await dismiss(terminal, PEERS);
});

test("/peers opens a worker's session, and the team stays as it is", async () => {
  const { terminal } = shared;
  const listPeers = async () => (await shared.bot.me.peers()).map(({ name, id }) => `${name} ${id}`);
  const before = await listPeers();
  await act("ann", "Open");
  await terminal.waitFor("You have a git worktree");
  await terminal.press("up");
  await terminal.waitForGone("You have a git worktree");
  await run(terminal, "/peers-name", 'You are "lead"');
  assert.deepEqual(await listPeers(), before);
});

test("a worker at a permission prompt is named with its cause, and the prompt stays open", async () => {
  const { terminal } = shared;
  const shell = call(VERSION === 1 ? "bash" : "shell", { command: "touch asked", description: "Touch" });
  const bells = countBells();
  await lead("Start one more", ["spawn_agent", { name: "dee", prompt: shell }]);
  await terminal.waitFor('"dee" needs you: permission', 120_000);
  await terminal.waitFor(/! dee needs you .*touch asked/);
  await terminal.waitFor("Allow once");
  assert.equal(countBells(), bells + 1);
  await terminal.press("enter");
  await terminal.waitForGone("Allow once");
  await terminal.waitForGone("! dee needs you");
});
