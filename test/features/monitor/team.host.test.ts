/** One team for all tests, which run in order. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { peermesh } from "../../support/cli.js";
import type { Host } from "../../support/host.js";
import { client } from "../../support/mesh.js";
import { LAST_ANSWER, openWatch, startStuckTeam, waitForTeam } from "../../support/stuck-team.js";
import type { Terminal } from "../../support/terminal.js";
import { World } from "../../support/world.js";

let world: World;
let host: Host;
let lead: { session: string };
let terminal: Terminal;

before(async () => {
  world = await World.create();
  ({ host, lead } = await startStuckTeam(world));
  terminal = openWatch(world, host.directory, 80, 24);
  await waitForTeam(terminal);
});
after(() => world.close());

const listNames = (watch = terminal) =>
  [...watch.screen().matchAll(/^[› ] (\w+) +(?:needs user|waiting|work|fin|idle|busy|stop)/gm)].map((m) => m[1]);

async function choose(name: string, watch = terminal) {
  await watch.waitFor("? help");
  watch.type(`${"k".repeat(7)}${"j".repeat(listNames(watch).indexOf(name))}`);
  await watch.waitFor(`› ${name} `);
}

test("those who need the user are on top, with cause and time, at 80 and at 200 columns", async () => {
  await terminal.waitFor("3 need you");
  const names = listNames();
  assert.deepEqual(names.slice(0, 3).sort(), ["billing", "deploy", "migrate"], terminal.screen());
  assert.deepEqual(names.slice(3), ["search", "docs", "lead", "tests"]);
  assert.match(terminal.screen(), /3 need you · 7 peers · \d+k tokens · \$\d/);
  assert.match(
    terminal.screen(),
    /billing +needs user +<?\dm +lead +peermesh\/bil.* 19k +\$0\.07\n +failed: .*Invalid API key/,
  );
  terminal.resize(200, 24);
  await terminal.waitFor(/deploy +needs user +<?\dm +lead +peermesh\/deploy-\w+ .* permission: .*deploy\.yml/);
  terminal.resize(80, 24);
  await terminal.waitFor(/\n +permission: /);
});

test("list and the library give the same facts", async () => {
  const { stdout } = await peermesh(world.env, ["list"]);
  assert.match(
    stdout,
    /^billing +needs user +for <?\dm +failed: .*Invalid API key.* worker of lead +branch \S+ +19k tokens +\$0\.07/m,
  );
  const peers = JSON.parse((await peermesh(world.env, ["list", "--json"])).stdout);
  const find = (name: string) => peers.find((peer) => peer.name === name);
  assert.match(find("deploy").needs, /^permission: /);
  assert.deepEqual([find("docs").parent, find("docs").usage.input, find("docs").needs], ["lead", 36_800, undefined]);
  assert.equal(find("lead").needs, undefined);
  const { me } = await client(world);
  assert.deepEqual(
    (await me.peers()).find(({ name }) => name === "docs"),
    find("docs"),
  );
  await me.close();
});

test("the log has a worker's assignment", async () => {
  assert.match((await peermesh(world.env, ["log", "--peer", "docs"])).stdout, /lead → docs.*\n│ Work on docs\./);
});

test("peek shows the last answer and the changes, and the work lands only after a y", async () => {
  await choose("docs");
  await terminal.press("enter");
  await terminal.waitFor(new RegExp(`guide\\.md \\| 1 \\+[^]*│ ${LAST_ANSWER}`));
  terminal.type("ln");
  await terminal.press("escape");
  await terminal.waitFor("? help");
  assert.equal(existsSync(join(host.directory, "guide.md")), false);
  terminal.type("l");
  await terminal.waitFor("Land the work of docs");
  terminal.type("y");
  await terminal.waitFor("landed: ");
  assert.ok(existsSync(join(host.directory, "guide.md")));
});

test("what the user writes arrives, and a pasted line break sends nothing", async () => {
  await choose("lead");
  terminal.type("w");
  terminal.paste("Well done,\nsy 宽");
  terminal.type("宽x\x7f");
  await terminal.waitFor("Well done,↵sy 宽宽█");
  await terminal.press("enter");
  await terminal.waitFor("To lead: delivered");
  await world.model.read(lead.session, "sy 宽宽");
});

test("stop acts on the chosen row, although held mail has changed the order meanwhile", async () => {
  await choose("search");
  terminal.type("s");
  await terminal.waitFor("Stop the turn of search?");
  const stranger = await client(world, { name: "stranger" });
  for (const text of ["\x1b[2Jfirst", "second letter"]) await stranger.post("lead", text);
  await terminal.waitFor("held mail: 2 messages");
  terminal.type("y");
  await terminal.waitFor(/search +stopped/);
  assert.match(terminal.screen(), /tests +working/);
});

test("held mail is shown by list and inbox, and accepted or dropped one message at a time", async () => {
  assert.match((await peermesh(world.env, ["list"])).stdout, /^lead +needs user .*held mail: 2 messages/m);
  assert.match((await peermesh(world.env, ["inbox", "--as", "lead"])).stdout, /from "stranger"[\s\S]*│ second/);
  const inShell = { ...world.env, PEERMESH_SESSION: lead.session };
  assert.match((await peermesh(inShell, ["inbox", "accept", "all", "--as", "lead"])).stderr, /agent's shell cannot/);
  const agentsWatch = openWatch(world, host.directory, 200, 24, inShell);
  await agentsWatch.waitFor(/lead +needs user/);
  await choose("lead", agentsWatch);
  agentsWatch.type("a");
  await agentsWatch.waitFor("1 of 2");
  agentsWatch.type("a");
  await agentsWatch.waitFor("agent's shell cannot");
  await choose("lead");
  terminal.type("a");
  await terminal.waitFor(/1 of 2[\s\S]*│ ␛\[2Jfirst/);
  terminal.type("d");
  await terminal.waitFor(/1 of 1[\s\S]*│ second/);
  terminal.type("a");
  await terminal.waitFor(/3 need you[\s\S]*Accepted the message from stranger/);
  const { userText } = await world.model.read(lead.session, "second letter");
  assert.doesNotMatch(userText, /2Jfirst/);
});

test("the held mail of a session whose host is gone can still be read and dropped", async () => {
  const stranger = await client(world);
  const id = await stranger.post("lead", "third");
  await host.stop();
  assert.match((await peermesh(world.env, ["inbox", "--as", "lead"])).stdout, /│ third/);
  assert.equal((await peermesh(world.env, ["inbox", "drop", id, "--as", "lead"])).stdout, "Dropped 1 message.\n");
  assert.equal(await stranger.final(id), "dropped");
  assert.match((await peermesh(world.env, ["list", "--all"])).stdout, /^lead +offline /m);
});
