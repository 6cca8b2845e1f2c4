import { test } from "node:test";
import { isolate } from "../support/agents/isolate.js";
import { addAgents, shell, write } from "../support/agents/team.js";
import { World } from "../support/world.js";
import { addRepository, followGuide, replyTo, script } from "./reader.js";
import { SHOP } from "./team-guide.js";

const isolation = await isolate();

test("a new user can follow the guide to other agents", isolation, async (t) => {
  const world = await World.create(t);
  const { home, env } = await addAgents(world);
  Object.assign(world.env, env);
  home.trust(await addRepository(world, "shop", SHOP));
  home.model.on(({ cli, items, text }) => {
    if (cli !== "claude" || items.some(({ kind }) => kind === "call")) return undefined;
    return replyTo(text, "home.js looks right to me.");
  });
  const prompt = [
    write("codex", "orders.js", 'export const route = "/orders";'),
    shell("codex", 'git add orders.js && git commit -m "Add the orders route"'),
  ].join("\n");
  script(
    world,
    "Have a Codex worker",
    { tool: "spawn_agent", args: { cli: "codex", name: "orders", prompt, land: true } },
    { text: "I am waiting for its report." },
  );
  await followGuide(world, "other-agents.md");
});
