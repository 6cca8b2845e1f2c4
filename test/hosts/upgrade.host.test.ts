/** An upgrade in place deletes the chunks of the code that is running. */
import assert from "node:assert/strict";
import { cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { ROOT } from "../support/cli.js";
import { agent, client } from "../support/mesh.js";
import { World } from "../support/world.js";

test("after an upgrade, mail and a worker's report still arrive, and a tool whose code is gone asks for a restart", async (t) => {
  const world = await World.create(t);
  const copy = join(world.root, "product");
  for (const name of ["dist", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const host = await world.host("app", { plugin: pathToFileURL(copy).href });
  const { session, id } = await agent(host);
  let finish = (): void => {};
  const upgraded = new Promise<void>((resolve) => (finish = resolve));
  world.model.rule(({ userText }) =>
    userText.startsWith('You are "scout') ? upgraded.then(() => ({ text: "the finding" })) : undefined,
  );
  const worker = JSON.parse(await host.callTool(session, "spawn_agent", { prompt: "Look around", name: "scout" }));
  await world.model.read(worker.session_id, "Look around");

  rmSync(join(copy, "dist/chunks"), { recursive: true });
  finish();
  await world.model.read(session, "the finding");
  const bot = await client(world);
  await bot.seen(await bot.post(id, "after the upgrade"));
  await host.idle(session);
  assert.match(await host.callTool(session, "listAgents"), /peermesh was upgraded or rebuilt .* Restart the program/);
});
