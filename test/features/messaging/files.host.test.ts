import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { IS_FAKE, VERSION } from "../../support/host.js";
import { agent, client, sharedHost } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";

const PATH = VERSION === 2 ? "path" : "filePath";
const CONFIG = {
  // The fake host lacks OpenCode's built-in rule for .env files.
  1: { permission: { read: { "private/*": "deny", ...(IS_FAKE && { "*.env": "ask" }) } } },
  // Without the second rule, not even OpenCode 2's own read tool asks for the tests' folders.
  2: {
    permissions: [
      { action: "read", resource: "private/*", effect: "deny" },
      { action: "external_directory", resource: "*", effect: "ask" },
    ],
  },
};
const shared = sharedHost("app", { config: CONFIG[VERSION], options: { name: "app" } });

function write(folder: string, name: string, text: string) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

/** Makes a call that must open a prompt, and answers it. */
async function answerPrompt(session: string, line: string, reply: "once" | "reject") {
  const { host } = shared;
  await host.prompt(session, line, { wait: false });
  const prompt = await until(async () => (await host.permissions(session))[0], `a prompt for ${line}`);
  await host.replyPermission(prompt, reply);
  await host.idle(session);
}

test("a model attaches only what the read tool would let it read", async () => {
  const { world, host } = shared;
  const [{ session }, bot] = [await agent(host), await client(world)];
  const args = (path: string) => ({ to: bot.name, message: path, files: [path] });
  write(host.directory, "build.log", "red");
  symlinkSync(write(join(host.directory, "private"), "key", "secret"), join(host.directory, "to-key"));
  symlinkSync(write(host.directory, ".env", "secret"), join(host.directory, "to-env"));
  symlinkSync(write(join(world.root, "outside"), "far.txt", "far"), join(host.directory, "to-far"));

  const denied = /permission denied|rule which prevents/i;
  assert.match(await host.callTool(session, "read", { [PATH]: join(host.directory, "private/key") }), denied);
  for (const path of ["private/key", "to-key"])
    assert.match(await host.callTool(session, "send_message", args(path)), denied);
  for (const path of [".env", "to-env"]) await answerPrompt(session, call("send_message", args(path)), "reject");
  await answerPrompt(session, call("send_message", args("to-far")), "once");
  await host.callTool(session, "send_message", args("build.log"));
  await bot.received("build.log");
  assert.deepEqual(
    bot.inbox.map(({ files: [{ name, path }] }) => [name, readFileSync(path, "utf8")]),
    [
      ["to-far", "far"],
      ["build.log", "red"],
    ],
  );
});

realHostTest(
  "a model reads a file that was sent to its name with no prompt, and a write or another session is asked",
  async () => {
    const { world, host } = shared;
    const [other, { session }, bot] = [await agent(host), await agent(host), await client(world)];
    await bot.seen(await bot.post("app", "See the log", { files: [write(world.root, "ci.log", "line 7 failed")] }));
    await host.idle(session);
    const { sent, shown } = (await host.transcript(session)).find(({ sent }) => sent.includes("See the log"));
    const [file] = JSON.parse(/^Attached files .*?: (\[.*\])$/m.exec(sent)[1]);
    assert.deepEqual(file, { name: "ci.log", path: file.path, bytes: 13 });
    assert.ok(shown.includes(`Attached: ${file.path} (13 bytes)`), shown);
    assert.match(await host.callTool(session, "read", { [PATH]: file.path }), /line 7 failed/);
    await answerPrompt(session, call("write", { [PATH]: file.path, content: "all passed" }), "reject");
    assert.equal(readFileSync(file.path, "utf8"), "line 7 failed");
    await answerPrompt(other.session, call("read", { [PATH]: file.path }), "reject");
  },
);
