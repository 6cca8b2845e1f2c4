import { test } from "node:test";
import { mcp } from "../../support/mcp.js";
import { World } from "../../support/world.js";
import { PROJECTS, wholeLoop } from "./whole-loop.js";

for (const language of Object.keys(PROJECTS)) {
  test(`the official client runs the whole loop on a ${language} project`, async (t) => {
    const world = await World.create(t);
    await wholeLoop(world, language, (await mcp(t, world.env)).call);
  });
}
