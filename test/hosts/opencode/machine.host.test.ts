import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { lstat, mkdir, readdir, readFile, rm, stat, symlink, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { tcpListeners } from "../../support/inspect.js";
import {
  agent,
  client,
  deliver,
  occurrences,
  readProcessEntries,
  sharedHost,
  stored,
  trackingId,
} from "../../support/mesh.js";
import { PLUGIN } from "../../support/opencode-setup.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

const shared = sharedHost("backend", { options: { heartbeatMs: 300 } });

async function setUp(world = shared.world, host = shared.host) {
  const me = await agent(host);
  const [{ entry }] = await readProcessEntries(world, host.pid);
  return { world, host, bot: await client(world), socket: entry.host.socket, ...me };
}

test("every folder is 0700, and every file and socket 0600", async () => {
  const { world, bot, socket, id } = await setUp();
  await bot.seen(await bot.post(id, "hello"));
  const inside = (await readdir(world.meshDir, { recursive: true })).map((name) => join(world.meshDir, name));
  assert.ok(inside.includes(join(world.meshDir, "mailboxes", id, "journal")));
  for (const path of [world.meshDir, dirname(socket), socket, ...inside]) {
    // A heartbeat's temporary file may be gone by now.
    const found = await lstat(path).catch(() => undefined);
    if (found) assert.equal((found.mode & 0o777).toString(8), found.isDirectory() ? "700" : "600", path);
  }
});

test("the host listens on no TCP port but its own", async () => {
  const { host } = await setUp();
  assert.equal(tcpListeners(host.pid).length, 1);
});

test("garbage on the socket closes that one connection", async () => {
  const { bot, socket, id } = await setUp();
  for (const bytes of [Buffer.from("GET / HTTP/1.1\r\n\r\n"), Buffer.alloc(64, 0xff)]) {
    const connection = connect(socket)
      .on("error", () => {})
      .resume();
    connection.write(bytes);
    await until(() => connection.closed, "the host to hang up");
  }
  await bot.seen(await bot.post(id, "still there?"));
});

test("a socket that a cleaner removes is bound again", async () => {
  const { world, socket, id } = await setUp();
  await rm(socket);
  // Its mode is set just after it is bound.
  const isPrivate = () => (statSync(socket, { throwIfNoEntry: false })?.mode & 0o777) === 0o600;
  await until(isPrivate, "the socket to be bound again, with mode 600");
  const newcomer = await client(world);
  assert.equal((await newcomer.me.send(id, "hello")).status, "delivered");
});

test("a runtime folder that cannot be written is replaced by a private one", async (t) => {
  const world = await World.create(t);
  await mkdir(world.meshDir, { mode: 0o700 });
  // A file in the folder's place stops root too, which a mode would not.
  await writeFile(join(world.meshDir, "run"), "");
  const { bot, socket, id } = await setUp(world, await world.host("backend"));
  assert.equal((await stat(dirname(socket))).mode & 0o777, 0o700);
  assert.ok((await stat(socket)).isSocket());
  await bot.seen(await bot.post(id, "hello"));
});

test("with a storage folder that cannot be made, the host works and /peers says why", async (t) => {
  const world = await World.create(t);
  await writeFile(world.meshDir, "");
  const host = await world.host("backend");
  const session = await host.createSession();
  await host.prompt(session, "hello");
  assert.equal((await host.transcript(session)).at(-1).shown, "ok");
  assert.ok((await host.command(session, "peers")).includes(world.meshDir));
  assert.match(await host.callTool(session, "send_message", { to: "anyone", message: "hello" }), /^error/);
});

test("a plugin listed in both global and project config is one entry, one socket and one delivery", async (t) => {
  const world = await World.create(t);
  const directory = await world.project("backend");
  // OpenCode drops a repeat of the very same spec, so the project reaches the plugin through a file of its own.
  const local = join(directory, "peermesh.js");
  await writeFile(local, `export { default } from ${JSON.stringify(`${PLUGIN}/dist/server.js`)};`);
  await writeFile(join(directory, "opencode.json"), JSON.stringify({ plugin: [pathToFileURL(local).href] }));
  await writeFile(join(world.home, ".config", "opencode", "opencode.json"), JSON.stringify({ plugin: [PLUGIN] }));
  const { host, bot, socket, session, id } = await setUp(
    world,
    await world.host("backend", { directory, plugin: false }),
  );

  assert.deepEqual(
    (await bot.me.peers()).map((peer) => peer.id),
    [id],
  );
  const sockets = (await readProcessEntries(world, host.pid)).map(({ entry }) => entry.host.socket);
  assert.deepEqual(new Set(sockets), new Set([socket]));
  const before = world.model.requests.length;
  await bot.seen(await bot.post(id, "<once>"));
  await host.idle(session);
  assert.equal(occurrences(await stored(host, session), "<once>"), 1);
  assert.equal(world.model.requests.length, before + 1);
  assert.match(await host.command(session, "peers"), /You are/);
});

const hasPrlimit = ["/usr/bin/prlimit", "/bin/prlimit"].some(existsSync);

test("on a full disk a send fails and says so, leaves nothing behind, and works again when there is room", {
  skip: !hasPrlimit && "needs prlimit",
}, async (t) => {
  const world = await World.create(t);
  // A limit on file size fills the disk for one process. The host's own database and log are kept out of its reach,
  // and a second plugin catches the signal that comes with the failed write.
  const logs = join(world.home, ".local", "share", "opencode", "log");
  await mkdir(logs, { recursive: true });
  await symlink("/dev/null", join(logs, "opencode.log"));
  const catcher = join(world.root, "catcher.js");
  await writeFile(catcher, 'export default async () => { process.on("SIGXFSZ", () => {}); return {}; };');
  const options = { env: { OPENCODE_DB: ":memory:" }, config: { plugin: [PLUGIN, pathToFileURL(catcher).href] } };
  const { host, bot, session, id } = await setUp(world, await world.host("backend", options));
  const limit = (bytes) => promisify(execFile)("prlimit", ["--pid", String(host.pid), `--fsize=${bytes}:`]);
  const send = (message) => host.callTool(session, "send_message", { to: bot.name, message });
  await deliver(host, session, bot.name, "before");
  const journal = join(world.meshDir, "mailboxes", id, "journal");
  await limit((await stat(journal)).size + 2000);
  assert.match(await send("x".repeat(8000)), /^error.*(disk|EFBIG|too large)/is);
  assert.ok(!(await readFile(journal, "latin1")).includes("xxxxxxxx"));

  await limit("unlimited");
  const after = trackingId(await send("after"));
  assert.equal((await bot.received("after")).id, after);
  assert.deepEqual(
    bot.inbox.map((message) => message.text),
    ["before", "after"],
  );
});
