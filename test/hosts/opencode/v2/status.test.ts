import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { mailboxId } from "../../../../src/mailbox/id.js";
import { agent } from "../../../support/mesh.js";
import { PLUGIN } from "../../../support/opencode-setup.js";
import { until } from "../../../support/scratch.js";
import { World } from "../../../support/world.js";

test("a subagent's prompt stays on its caller when a change of options loads the plugin again", async (t) => {
  const world = await World.create(t);
  const directory = await world.project("app");
  const configure = (options: object) =>
    writeFileSync(join(directory, "opencode.json"), JSON.stringify({ plugins: [{ package: PLUGIN, options }] }));
  configure({});
  const host = await world.host("app", { version: 2, directory, plugin: false, ask: ["shell"] });
  // A prompt waits only a second for the mesh to open, and a tool waits until it has.
  await agent(host);
  const session = await host.createSession();
  const file = join(world.meshDir, "registry", `${mailboxId("session", session)}.json`);
  const waitForEntry = (matches) =>
    until(() => [JSON.parse(readFileSync(file, "utf8"))].find(matches), `${matches}`, 30_000);
  await host.prompt(session, host.subagentCall(host.shellCall("touch late")), { wait: false });
  const open = await until(async () => (await host.permissions(session))[0], "a prompt", 30_000);
  const before = await waitForEntry(({ status }) => status.prompt);

  configure({ maxHops: 7 });
  const after = await waitForEntry(({ startedAt, state }) => startedAt > before.startedAt && state === "needs user");
  assert.deepEqual(after.status.prompt, before.status.prompt);
  await host.replyPermission(open, "once");
  await waitForEntry(({ state, status }) => state === "idle" && !status.prompt && status.usage.input === 4);
});
