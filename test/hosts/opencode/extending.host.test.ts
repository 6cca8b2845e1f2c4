import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { client, sharedHost } from "../../support/mesh.js";
import { PLUGIN, seedConfigFolder } from "../../support/opencode-setup.js";

const shared = sharedHost("backend", {
  config: {
    plugin: [PLUGIN, `${PLUGIN}/examples/notify-plugin`],
    agent: { scout: { description: "Researches libraries", mode: "subagent", model: "scripted/other" } },
  },
});

test("the example plugin's tool sends through the mesh, and tells of a wrong name", async () => {
  const { world, host } = shared;
  const bot = await client(world);
  const session = await host.createSession();
  assert.match(await host.callTool(session, "notify", { to: bot.name, text: "deploy is done" }), /^(delivered|queued)/);
  assert.match((await bot.received("deploy is done")).from.name, /^notify-/);
  assert.match(await host.callTool(session, "notify", { to: "nobody", text: "hello" }), /^error: .*nobody/);
});

test("listAgents finds a Markdown agent and a configured one, each once, with a small schema", async () => {
  const { world, host } = shared;
  const folder = join(host.directory, ".opencode");
  await seedConfigFolder(folder);
  await mkdir(join(folder, "agents", "team"), { recursive: true });
  const file = "---\ndescription: Finds faults\nmode: subagent\npermission:\n  edit: deny\n---\nBe strict.\n";
  await writeFile(join(folder, "agents", "team", "critic.md"), file);
  await host.reload();
  const session = await host.createSession();
  const { agents } = JSON.parse(await host.callTool(session, "listAgents", { includeDetails: true }));
  assert.deepEqual(agents.map(Object.values), [
    ["scout", "Researches libraries", "scripted/other", "subagent", ["research"], {}],
    ["team/critic", "Finds faults", "inherit", "subagent", ["review"], { edit: "deny" }],
  ]);
  const found = JSON.parse(await host.callTool(session, "listAgents", { filter: { name: "CRITIC$" } }));
  assert.deepEqual([found.agents[0].name, found.total, found.filtered], ["team/critic", 2, 1]);

  const { tools } = world.model.listRequests(session)[0];
  const offered = tools.find((tool) => tool.name === "listAgents");
  assert.match(
    tools.find((tool) => /^(task|subagent)$/.test(tool.name)).description,
    /team\/critic/,
    "the host has the same name for it",
  );
  assert.deepEqual(Object.keys(offered.parameters.properties.filter.properties), ["model", "name", "capability"]);
  assert.deepEqual(offered.parameters.required ?? [], []);
  assert.ok(JSON.stringify(offered).length <= 500, JSON.stringify(offered));
});
