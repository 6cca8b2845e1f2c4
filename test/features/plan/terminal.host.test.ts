import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { formatPlan, isPlanner } from "../../support/plan-steps.js";
import { modelReads, run, sharedTerminal } from "../../support/terminal-steps.js";

const shared = sharedTerminal("app");

test("from home, dialogs take a requirement, changes and approval, and work starts with the chosen agent", async () => {
  const { world, terminal } = shared;
  const files = async () => (await readdir(join(world.root, "app"))).sort();
  world.model.rule((request) => {
    if (!isPlanner(request)) return undefined;
    return { text: request.news.includes("test it too") ? formatPlan(["Build"], ["Check", 1]) : formatPlan(["Build"]) };
  });
  await terminal.press(terminal.shows("shift+tab agents") ? "shift+tab" : "tab");
  await terminal.waitFor(/Plan ·/);
  await run(terminal, "/plan:login.md", "What should be planned?");
  await terminal.submit("a login");
  await terminal.waitFor("a approve");
  await terminal.waitFor("1. Build");
  terminal.type("c");
  await terminal.waitFor("What should change?");
  await terminal.submit("test it too");
  await terminal.waitFor("2. Check");
  // OpenCode 2 shows the steps in a toast before the page opens.
  await terminal.waitFor("a approve");
  await terminal.press("escape");
  await terminal.waitForGone("a approve");
  await run(terminal, "/plan", "a approve");
  assert.deepEqual(await files(), [".git", "login.md"]);
  assert.ok(world.model.requests.every(isPlanner));
  await terminal.until(() => terminal.output().includes("| Plan: a login"), "the session's title in the window's");

  terminal.type("a");
  await terminal.waitFor("Start work");
  await terminal.press("enter");
  const request = await modelReads(world, terminal, "I have approved the plan");
  assert.match(request.userText, /plan mode/i);
  assert.deepEqual(await files(), [".git", ".opencode", "login.md"]);
});

test("q leaves a plan whose requirement was typed with the command", async () => {
  const { world, terminal } = shared;
  await run(terminal, "/plan a logout for $1", "a approve");
  assert.match(world.model.requests.findLast(isPlanner).news, /a logout for \$1/);
  terminal.type("q");
  await terminal.waitFor("Left the plan");
});

test("the review of a plan with many steps opens by itself, and its keys work", async () => {
  const { world, terminal } = shared;
  const plan = formatPlan(["One"], ["Two"], ["Three"], ["Four"], ["Five"], ["Six"]);
  world.model.rule((request) => (isPlanner(request) ? { text: plan } : undefined));
  await run(terminal, "/plan:long.md six things", "a approve");
  terminal.type("q");
  await terminal.waitFor("long.md stays");
});
