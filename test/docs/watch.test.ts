import { test } from "node:test";
import { peermesh } from "../support/cli.js";
import { call } from "../support/model.js";
import { until } from "../support/scratch.js";
import { World } from "../support/world.js";
import { addRepository, followGuide, PATIENCE_MS, script } from "./reader.js";

test("a new user can follow the guide to watching and steering", async (t) => {
  const world = await World.create(t);
  const directory = await addRepository(world, "shop");
  const host = await world.host("shop", { directory, options: { name: "lead" } });
  const shell = (command: string) => ({ tool: "bash", args: { command, description: command } });
  const tokens = { input: 18_400, output: 950 };
  script(
    world,
    'You are "billing"',
    { ...shell("echo total > invoice.js"), tokens },
    { status: 402, message: "Out of credit" },
  );
  script(world, "Please go on", { text: "Invoices are in invoice.js.", tokens });
  script(world, 'You are "tests"', { ...shell("sleep 600"), tokens });
  const spawns = ["billing", "tests"].map((name) =>
    call("spawn_agent", { name, prompt: `Work on ${name}.`, worktree: true }),
  );
  const lead = await host.createSession({ title: "Invoices" });
  await host.prompt(lead, spawns.join("\n"), { model: "other" });
  const waitForList = (...states: RegExp[]) =>
    until(
      async () => {
        const { stdout } = await peermesh(world.env, ["list"]);
        return states.every((state) => state.test(stdout));
      },
      `the states ${states}`,
      PATIENCE_MS,
    );
  await waitForList(/Out of credit/, /sleep 600/, /^lead +idle/m);
  const waitForLead = async () => {
    await world.model.read(lead, "Your worker was interrupted");
    await waitForList(/^lead +idle/m);
  };
  await followGuide(world, "watch.md", { before: { "peermesh stop --all": waitForLead } });
});
