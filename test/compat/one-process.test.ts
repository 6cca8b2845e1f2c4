/** A worktree's config may name another release than its project's. Both copies then share one process. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { ROOT } from "../support/cli.js";
import { FakeHost } from "../support/fake/driver.js";
import { World } from "../support/world.js";
import { buildRelease, RELEASE, skip } from "./release.js";

const COPIES = { [RELEASE]: buildRelease, today: () => ROOT };
const locateEntry = (version: string) => JSON.stringify(pathToFileURL(join(COPIES[version](), "dist/server.js")));

for (const [parent, worker] of [
  [RELEASE, "today"],
  ["today", RELEASE],
]) {
  test(`a session of ${parent} starts, stops and hears from workers of ${worker}`, { skip }, async (t) => {
    const world = await World.create(t);
    const directory = await world.project("project");
    const plugin = join(world.root, "plugin.mjs");
    writeFileSync(
      plugin,
      `import parent from ${locateEntry(parent)};
       import worker from ${locateEntry(worker)};
       const pick = ({ directory }) => (directory === ${JSON.stringify(directory)} ? parent : worker);
       export default { server: (input, options) => pick(input).server(input, options) };`,
    );
    const host = await new FakeHost(world, { directory, plugin: pathToFileURL(plugin).href }).launch();
    const session = await host.createSession();
    const use = async (tool: string, args: object) => {
      const result = JSON.parse(await host.callTool(session, tool, args));
      assert.ok(result.success, result.error);
      return result;
    };
    let finish = () => {};
    const finished = new Promise<void>((resolve) => {
      finish = resolve;
    });
    world.model.rule(({ userText }) =>
      userText.startsWith('You are "') ? finished.then(() => ({ text: "the finding" })) : undefined,
    );

    // The second start looks up the first worker, which is still in its turn.
    for (const name of ["first", "second"]) await use("spawn_agent", { prompt: "Look", name, worktree: true });
    assert.equal((await use("interrupt_agent", { agent_id: "first" })).was_working, true);
    finish();
    await world.model.read(session, "the finding");
    assert.deepEqual(host.toasts(), []);
  });
}
