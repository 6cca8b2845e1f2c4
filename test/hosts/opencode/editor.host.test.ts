import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { after, before, test } from "node:test";
import { Editor } from "../../support/editor.js";
import { VERSION } from "../../support/host.js";
import { type Client, client, occurrences } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

let world: World;
let editor: Editor;
let directory: string;

before(async () => {
  world = await World.create();
  directory = await world.project("app");
  editor = await Editor.start(world, { directory, ask: ["shell"], options: { name: "zed" } });
});
after(() => world.close());

async function setUp() {
  const session = await editor.createSession();
  await editor.prompt(session, "hello");
  return { session, bot: await client(world) };
}

function idle(bot: Client) {
  const isIdle = async () => (await bot.me.peers()).find(({ name }) => name === "zed")?.state === "idle";
  return until(isIdle, "the turn to end");
}

test("a session in an editor is one peer, which sends mail", async () => {
  const { session, bot } = await setUp();
  await editor.prompt(session, call("send_message", { to: bot.name, message: "from the editor" }));
  assert.equal((await bot.received("from the editor")).from.name, "zed");
  const names = (await bot.me.peers()).map(({ name }) => name);
  assert.deepEqual(
    names.filter((name) => !name.startsWith("bot-")),
    ["zed"],
  );
});

test("mail wakes a session in an editor, and the editor shows it once, with the answer", async (t) => {
  const { session, bot } = await setUp();
  t.after(world.model.rule(({ news }) => (news.includes("the API has changed") ? { text: "noted" } : undefined)));
  await bot.seen(await bot.post("zed", "the API has changed"));
  await idle(bot);
  // Version 2 tells an editor nothing between prompts.
  if (VERSION === 2) await editor.prompt(session, "go on");
  await until(() => /the API has changed.*noted/s.test(editor.shown(session)), "the editor to show both");
  await editor.prompt(session, "and on");
  assert.equal(occurrences(editor.shown(session), "the API has changed"), 1);
});

test("mail that comes during a prompt is shown before that prompt ends", async () => {
  const { session, bot } = await setUp();
  const gate = world.model.gate(session);
  const prompt = editor.prompt(session, "work");
  await gate.reached();
  await bot.final(await bot.post("zed", "in mid-turn"));
  gate.open();
  assert.equal((await prompt).stopReason, "end_turn");
  assert.match(editor.shown(session), /in mid-turn/);
});

test("an editor shows the answer to /peers, at no model call", async () => {
  const { session, bot } = await setUp();
  const requests = world.model.requests.length;
  const command = editor.prompt(session, "/peers");
  // In version 1 a command can spare the model only by failing.
  await (VERSION === 1 ? assert.rejects(command, /service failure/) : command);
  const answer = new RegExp(`${bot.name}.*You are "zed"`, "s");
  await until(() => answer.test(editor.shown(session)), "the editor to show the answer");
  assert.equal(world.model.requests.length, requests);
});

test("a permission request in a turn that mail started reaches the user, and runs nothing unasked", async () => {
  const { session, bot } = await setUp();
  const shell = VERSION === 1 ? "bash" : "shell";
  await bot.seen(await bot.post("zed", call(shell, { command: "touch ran", description: "Touch" })));
  if (VERSION === 2) {
    await idle(bot);
    await editor.prompt(session, "go on");
  }
  const expected = VERSION === 1 ? /touch ran$/ : /"shell" was refused/;
  await until(() => expected.test(editor.shown(session)), "the editor to hear of the request");
  assert.equal(existsSync(`${directory}/ran`), false);
});
