import assert from "node:assert/strict";
import { test } from "node:test";
import { VERSION } from "../../../support/host.js";
import { client } from "../../../support/mesh.js";
import { installed, tarball } from "../../../support/package.js";
import { entryWithout, wrappedEntry } from "../../../support/terminal-entry.js";
import { BADGE, chat, dismiss, modelReads, run, tidy, withoutTheModel } from "../../../support/terminal-steps.js";
import { World } from "../../../support/world.js";

const options = { name: "app" };

/** Each part that the entry needs from its host: a slot, a key, a toast, a dialog, and a session for mail. */
async function assertWorks(world, terminal) {
  const bot = await client(world, { name: "bot" });
  await terminal.waitFor("⇄ app · 1 online");
  await withoutTheModel(world, async () => {
    await run(terminal, "/peers-send bot hello", "delivered: ");
    assert.equal((await bot.received("hello")).from.name, "app");
    await run(terminal, "/peers-outbox", "Outbox (1 message)");
    await dismiss(terminal, "Outbox (");
  });
  await bot.post("app", "Hello yourself");
  await terminal.waitFor("│ Hello yourself");
  await modelReads(world, terminal, "Hello yourself");
}

test("the entry works as installed from a packed tarball", async (t) => {
  const world = await World.create(t);
  const { folder } = await installed(world, await tarball(world));
  await assertWorks(world, await world.terminal("app", { plugin: folder, options }));
});

test("the entry works under opencode attach, and again after the server has reloaded its plugins", async (t) => {
  const world = await World.create(t);
  const host = await world.host("app", { options });
  const terminal = await world.terminal("app", { attach: host });
  await assertWorks(world, terminal);
  await terminal.waitForGone("interrupt");
  await host.reload();
  await client(world);
  await terminal.waitFor("⇄ app · 2 online");
  await run(terminal, "/peers-name", 'You are "app"');
});

test("a host without key layers keeps the badge, the toasts and the server's commands", async (t) => {
  const world = await World.create(t);
  const tuiPlugin = await entryWithout(world, VERSION === 1 ? "keymap.registerLayer" : "keymap.layer");
  const terminal = await world.terminal("app", { tuiPlugin, options: { ...options, inboundPolicy: "hold" } });
  await terminal.waitFor(BADGE);
  await (await client(world, { name: "bot" })).post("app", "Anyone there?");
  await terminal.waitFor('"bot" sent a message that is held');
  await terminal.waitFor("1 held");
  await chat(world, terminal, "Open a session");
  await withoutTheModel(world, () => run(terminal, "/peers-inbox drop all", "Dropped 1 message"));
});

test("a host without slots loses the badge and keeps the commands and mail at home", async (t) => {
  const world = await World.create(t);
  const terminal = await world.terminal("app", {
    tuiPlugin: await entryWithout(world, VERSION === 1 ? "slots" : "ui.slot"),
    options,
  });
  const bot = await client(world, { name: "bot" });
  await terminal.until(async () => (await bot.me.peers()).length > 0, "the terminal to join");
  // With no badge, only our row in the host's list of commands shows that the host has bound our keys.
  await terminal.write("/peers-sen");
  await terminal.waitFor("Write to a peer: <to");
  await tidy(terminal);
  await withoutTheModel(world, () => run(terminal, "/peers-send bot hello", "Tracking ID: "));
  await bot.received("hello");
  await bot.post("app", "Hello yourself");
  await terminal.waitFor(/│ Hello yourself|waiting|waits/);
  assert.ok(!terminal.shows(BADGE), terminal.screen());
});

/** A plugin with an empty page, which Ctrl+O opens and Enter leaves. */
const BLANK_PAGE = {
  1: `api.route.register([{ name: "blank", render: () => null }]);
    const enter = () => {
      if (api.route.current.name !== "blank") return false;
      api.route.navigate("home");
      api.ui.toast({ message: "Enter came through" });
    };
    const leave = () => void api.route.navigate("blank");
    api.keymap.registerLayer({ priority: 5, bindings: [{ key: "ctrl+o", cmd: leave }, { key: "return", cmd: enter }] });
    return start(api);`,
  2: `const { router, toast } = api.ui;
    router.register({ name: "blank", render: () => null });
    const enter = () => {
      if (router.current().type !== "plugin") return false;
      router.navigate({ type: "home" });
      toast.show({ message: "Enter came through" });
    };
    const leave = () => router.navigate({ type: "plugin", name: "blank" });
    const commands = [{ bind: "ctrl+o", run: leave }, { bind: "return", run: enter }];
    api.keymap.layer(() => ({ priority: 5, commands }));
    return start(api);`,
};

test("on another plugin's route, which has no prompt, Enter is that plugin's", async (t) => {
  const world = await World.create(t);
  const tuiPlugin = await wrappedEntry(world, BLANK_PAGE[VERSION]);
  const terminal = await world.terminal("app", { tuiPlugin, options });
  await terminal.waitFor(BADGE);
  await terminal.write("/peers-name taken");
  await terminal.press("ctrl+o");
  // The badge would not tell: the host's note on a slow start can cover it.
  await terminal.waitForGone("/peers-name taken");
  await terminal.press("enter");
  await terminal.waitFor("Enter came through");
  assert.deepEqual(
    (await (await client(world)).me.peers()).map((peer) => peer.name),
    ["app"],
  );
});
