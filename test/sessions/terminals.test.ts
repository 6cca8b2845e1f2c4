import assert from "node:assert/strict";
import { test } from "node:test";
import { readOptions } from "../../src/mesh/options.js";
import type { AgentHost } from "../../src/sessions/host.js";
import { SessionManager } from "../../src/sessions/manager.js";
import { homeEnv } from "../support/cli.js";
import { scratch } from "../support/scratch.js";

test("a first prompt waits for a terminal that has its session in focus but is still moving there", async (t) => {
  let manager: SessionManager;
  t.after(() => manager.close());
  const home = scratch(t);
  const host = {
    directory: home,
    describe: async (id) => ({ id, title: id }),
    transcript: () => ({ store: async () => "stored", wake: async () => {} }),
    report: assert.fail,
  };
  manager = await SessionManager.open(host as unknown as AgentHost, readOptions({}, homeEnv(home)).options);
  const frontend = await manager.terminals.frontend({ name: "api" });

  // The terminal publishes its new focus in the middle of the move, while the session takes no mail.
  let screenAtPrompt: Promise<string | undefined>;
  const publish = frontend.publish.bind(frontend);
  frontend.publish = () => {
    if (frontend.focus)
      screenAtPrompt ??= manager.terminals.waitForTerminal(frontend.focus, t.signal).then(() => frontend.screen);
    return publish();
  };
  await manager.terminals.show(frontend, "ses_1");
  assert.equal(await screenAtPrompt, "ses_1");
});
