import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { VERSION } from "../../support/host.js";
import { agent, sharedHost } from "../../support/mesh.js";
import { call } from "../../support/model.js";

const config =
  VERSION === 1
    ? {
        agent: {
          lead: { mode: "primary", permission: { bash: { "*": "deny", "git init": "allow", "touch ran": "allow" } } },
          careful: { mode: "all", permission: { bash: { "git init *": "deny" } } },
        },
      }
    : {
        agents: {
          lead: {
            mode: "primary",
            permissions: [
              { action: "shell", resource: "*", effect: "deny" },
              { action: "shell", resource: "git init", effect: "allow" },
              { action: "shell", resource: "touch ran", effect: "allow" },
            ],
          },
          careful: { mode: "all", permissions: [{ action: "shell", resource: "git init *", effect: "deny" }] },
        },
      };
const shared = sharedHost("setups", { config });

test('a worker whose agent denies "git init *" cannot run the bare command that its parent may', async () => {
  const { world, host } = shared;
  const { session } = await agent(host);
  const prompt = [host.shellCall("touch ran"), host.shellCall("git init")].join("\n");
  await host.prompt(session, call("spawn_agent", { prompt, agent: "careful" }), { agent: "lead" });
  await world.model.read(session, "Your worker");
  const { output } = (await host.transcript(session)).flatMap(({ tools }) => tools).at(-1);
  const results = (await host.transcript(JSON.parse(output).session_id)).flatMap(({ tools }) => tools);
  assert.ok(existsSync(join(host.directory, "ran")));
  assert.deepEqual(
    results.map(({ state }) => state),
    ["completed", "error"],
  );
});

test("a report counts a worker's new files, although the user's git hides them", async () => {
  const { world, host } = shared;
  const { session } = await agent(host);
  await world.git(host.directory, "config", "status.showUntrackedFiles", "no");
  const prompt = host.shellCall("mkdir new && touch new/a new/b");
  await host.prompt(session, call("spawn_agent", { prompt, worktree: true }));
  assert.match((await world.model.read(session, "Your worker")).userText, /2 paths not committed/);
});
