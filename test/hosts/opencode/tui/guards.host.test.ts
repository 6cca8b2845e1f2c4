import assert from "node:assert/strict";
import { test } from "node:test";
import { VERSION } from "../../../support/host.js";
import { call } from "../../../support/model.js";
import { dismiss, modelReads, readShownName, run, sharedTerminal } from "../../../support/terminal-steps.js";

const shared = sharedTerminal("app", {
  options: { name: "app" },
  ask: ["edit"],
  config: {
    command: {
      "peers-overview": { template: "The user's overview", description: "The user's own" },
      "peers-policy": { template: "The user's policy on $ARGUMENTS", description: "The user's own" },
    },
  },
});

/** Commands run in order, so a rename that slipped past a guard would show in this answer. */
async function assertNotRenamed() {
  const { terminal } = shared;
  await terminal.write("§");
  await terminal.press("ctrl+c");
  await terminal.waitForGone("§");
  await run(terminal, "/peers-name", 'You are "app" (id');
  await run(terminal, "/peers-inbox", "No messages are held");
  assert.equal(await readShownName(terminal), "app");
}

test("Enter in an open dialog belongs to the dialog, and the command in the prompt stays", async () => {
  const { terminal } = shared;
  await terminal.write("/peers-name taken");
  await terminal.press("ctrl+p");
  await terminal.waitFor("Commands");
  await run(terminal, "switch model", "Select model");
  await dismiss(terminal, "Select model");
  await terminal.waitFor("/peers-name taken");
  await assertNotRenamed();
});

test("a command typed into a dialog is that dialog's text", async () => {
  const { terminal, bot } = shared;
  await run(terminal, "/peers", "Other OpenCode sessions (1)");
  await terminal.press("enter");
  await terminal.waitFor('Message to "bot"');
  await terminal.submit("/peers-name taken");
  await bot.received("/peers-name taken");
  await terminal.waitFor("delivered: ");
  await assertNotRenamed();
});

test("a prefix shared with a command of the user's goes to autocomplete, and a longer one runs", async () => {
  const { terminal } = shared;
  await terminal.write("/peers-o");
  await terminal.waitFor("/peers-overview");
  await terminal.press("enter");
  await terminal.waitFor(/┃ {2}\/peers-o(utbox|verview)/);
  assert.ok(!terminal.shows("Outbox ("), terminal.screen());
  await terminal.press("ctrl+c");
  await terminal.waitForGone("/peers-o");
  await run(terminal, "/peers-ou", "Outbox (");
});

test("a prefix that two of our commands share goes to autocomplete", async () => {
  const { terminal } = shared;
  await terminal.write("/peers-");
  await terminal.waitFor("/peers-inbox");
  await terminal.press("enter");
  await terminal.waitFor(/┃ {2}\/peers-\w+/);
});

test("in shell mode the line goes to the shell", async () => {
  const { terminal } = shared;
  terminal.type("!");
  await terminal.waitFor("Shell");
  await run(terminal, "/peers-name taken", /no such file|not found/i);
  await assertNotRenamed();
});

test("a command of the user's with one of our names stays the user's", async () => {
  const { world, terminal } = shared;
  await terminal.submit("/peers-policy refuse");
  await modelReads(world, terminal, "The user's policy on refuse");
  await terminal.waitForGone("interrupt");
});

test("a prompt that only mentions a command goes to the model", async () => {
  const { world, terminal } = shared;
  for (const line of ["what does /peers-name do", "/peers-names are odd"]) {
    await terminal.submit(line);
    await modelReads(world, terminal, line);
    await terminal.waitForGone("interrupt");
  }
});

test("where a permission request has replaced the prompt, Enter answers the request", async () => {
  const { world, terminal } = shared;
  let release = () => {};
  const held = new Promise((resolve) => {
    release = () => resolve(undefined);
  });
  const remove = world.model.rule(() => held);
  await run(terminal, call("write", { [VERSION === 1 ? "filePath" : "path"]: "a.txt", content: "a" }), "interrupt");
  await terminal.write("/peers-name taken");
  remove();
  release();
  await terminal.waitFor("Permission required");
  await terminal.press("enter");
  await terminal.until(() => world.model.requests.at(-1).messages.at(-1).role === "tool", "the tool to run");
  await terminal.waitForGone(/Permission required|interrupt/);
  await assertNotRenamed();
});
