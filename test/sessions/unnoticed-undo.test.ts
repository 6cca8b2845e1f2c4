import assert from "node:assert/strict";
import { test } from "node:test";
import { join } from "opencode-peermesh/client";
import { UndoGuard } from "../../src/hosts/opencode/undo.js";
import { readOptions } from "../../src/mesh/options.js";
import type { AgentHost } from "../../src/sessions/host.js";
import { SessionManager } from "../../src/sessions/manager.js";
import { homeEnv } from "../support/cli.js";
import { scratch, until } from "../support/scratch.js";

test("mail for a name moves on to the next session, if another process has put the first into undo", async (t) => {
  const closing: { close(): Promise<void> }[] = [];
  t.after(() => Promise.all(closing.map((one) => one.close())));
  const home = scratch(t);
  const [undone, stored] = [new Set<string>(), [] as string[]];
  const transcript: AgentHost["transcript"] = (id) => {
    const guard = new UndoGuard(
      async () => id,
      () => undone.has(id),
    );
    return { store: (_, bind) => guard.store(bind, async () => stored.push(id) > 0), wake: async () => {} };
  };
  const host = { directory: home, describe: async (id) => ({ id, title: id }), transcript, report: assert.fail };
  const { options } = readOptions({ name: "api" }, homeEnv(home));
  const manager = await SessionManager.open(host as unknown as AgentHost, options);
  const bot = await join({ storageDir: options.storageDir, name: "bot" });
  closing.push(manager, bot);

  await manager.attend("ses_1");
  assert.equal((await bot.send("api", "before the undo")).status, "delivered");
  undone.add("ses_1");
  const { id, detail } = await bot.send("api", "during the undo");
  assert.match(detail, /undo/);
  await manager.attend("ses_2");
  assert.equal(await until(async () => (await bot.status(id)).final, "the mail to end"), "delivered");
  assert.deepEqual(stored, ["ses_1", "ses_2"]);
});
