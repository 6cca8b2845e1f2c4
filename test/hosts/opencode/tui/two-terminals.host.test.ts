import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { VERSION } from "../../../support/host.js";
import { type Client, client, occurrences } from "../../../support/mesh.js";
import { call } from "../../../support/model.js";
import type { Terminal } from "../../../support/terminal.js";
import {
  chat,
  dismiss,
  goHome,
  HOME_SCREEN,
  modelReads,
  readShownName,
  run,
  tidy,
} from "../../../support/terminal-steps.js";
import { World } from "../../../support/world.js";

let world: World;
let front: Terminal;
let back: Terminal;
let bot: Client;

before(async () => {
  world = await World.create();
  front = await world.terminal("front", { columns: 200 });
  back = await world.terminal("back", { columns: 80 });
});
afterEach(() => back.running() && tidy(back));
after(() => world.close());

const wasRead = (text) => world.model.requests.some((request) => request.userText.includes(text));

async function backAtHome() {
  bot ??= await client(world, { name: "bot" });
  await back.waitForGone("interrupt");
  await goHome(back);
}

test("two fresh terminals get names and see each other, at 200 and at 80 columns", async () => {
  await front.waitFor(/⇄ front-[0-9a-f]{4} · 1 online/);
  await back.waitFor(/⇄ back-[0-9a-f]{4} · 1 online/);
  assert.deepEqual(world.model.requests, []);
});

test("an agent writes to a terminal at home, which shows sender and text and answers", async () => {
  const [from, to] = [await readShownName(front), await readShownName(back)];
  world.model.rule(({ news }) => {
    if (!news.includes("[peermesh]") || !news.includes("Which port?")) return undefined;
    return { tool: "send_message", args: { reply_to: /msg-[\w-]+/.exec(news)[0], message: "Port 8080." } };
  });
  assert.ok(back.shows(HOME_SCREEN));
  await front.submit(call("send_message", { to, message: "Which port?" }));
  await back.waitFor(new RegExp(`Message from "${from}":[\\s\\S]*│ Which port\\?`));
  await front.waitFor(new RegExp(`Message from "${to}" \\(a reply\\):[\\s\\S]*│ Port 8080\\.`));
  await modelReads(world, front, "Port 8080.");
});

test("a chosen name and a change of state reach the other terminal's sidebar with no key pressed", async () => {
  await run(back, "/peers-name api", 'You are now "api"');
  await front.waitFor(/Peers[\s\S]*api.*idle/);
  const gate = world.model.gate((await chat(world, back, "Get ready")).session);
  await back.submit("Work for a while");
  await front.waitFor(/Peers[\s\S]*api.*busy/);
  await gate.reached();
  gate.open();
  await front.waitFor(/Peers[\s\S]*api.*idle/);
});

test("after /new the name means the session on screen, and so it does after going back", async () => {
  const old = await chat(world, back, "The old session");
  await backAtHome();
  await bot.post("api", "For the new one");
  await back.waitFor("│ For the new one");
  assert.notEqual((await modelReads(world, back, "For the new one")).session, old.session);
  await back.waitForGone("interrupt");

  await run(back, "/sessions", /Sessions[\s\S]*Scripted session[\s\S]*Scripted session/);
  await back.press("down", "enter");
  await back.waitFor("The old session");
  await run(back, "/peers-name", 'You are "api"');
  await bot.post("api", "For the old one");
  await back.waitFor("│ For the old one");
  assert.equal((await modelReads(world, back, "For the old one")).session, old.session);
});

test("a terminal left at home on Plan and another model keeps both for the mail", async () => {
  await backAtHome();
  await back.press(VERSION === 1 ? "tab" : "shift+tab");
  await back.waitFor("Plan ·");
  await run(back, "/models", "Select model");
  await back.submit("other");
  if (VERSION === 2) {
    await back.waitFor("Select variant");
    await back.press("enter");
  }
  await back.waitFor("Plan · other");
  await bot.post("api", "Only think about it");
  const request = await modelReads(world, back, "Only think about it");
  assert.equal(request.model, "other");
  assert.match(request.userText, /plan mode/i);
  await back.waitFor(/│ Only think about it[\s\S]* {3}(▣ +)?Plan · other[\s\S]*┃ +Plan · other/);
  assert.equal(world.model.listRequests(request.session)[0], request, "opening the session costs no request");
});

test("mail waits for a half-typed draft at home, visibly, and goes in with the first prompt", async () => {
  await backAtHome();
  await back.write("half a tho");
  const id = await bot.post("api", "Sorry to interrupt");
  await back.waitFor("1 waiting");
  assert.equal((await bot.me.status(id)).final, null);
  assert.ok(!wasRead("Sorry to interrupt"));
  await back.submit("ught");
  const { session } = await modelReads(world, back, "half a thought");
  assert.equal(occurrences((await world.model.read(session, "Sorry to interrupt")).userText, "Sorry to interrupt"), 1);
  await back.waitForGone("1 waiting");
  await run(back, "/new", HOME_SCREEN);
});

test("mail leaves a dialog at home open, and is not lost", async () => {
  await backAtHome();
  await run(back, "/models", "Select model");
  const id = await bot.post("api", "Behind the dialog");
  await front.waitFor("Peers");
  assert.equal((await bot.me.status(id)).final, null);
  assert.ok(back.shows("Select model"), back.screen());
  await dismiss(back, "Select model");
  await back.waitFor(/1 waiting|│ Behind the dialog/);
  await chat(world, back, "Anything new");
  assert.equal(await bot.final(id), "delivered");
});

test("a draft in a session survives mail and the turn that it starts", async () => {
  await chat(world, back, "A session with a draft");
  await back.write("do not lose");
  await bot.post("api", "While you type");
  await modelReads(world, back, "While you type");
  await back.submit(" this");
  await modelReads(world, back, "do not lose this");
});

test("a terminal that quits leaves the other's badge and sidebar", async () => {
  await front.waitFor("2 online");
  await back.quit();
  await front.waitFor("1 online");
  await front.waitForGone(/api.*(idle|busy)/);
});
