import { test } from "node:test";
import { World } from "../support/world.js";
import { followTeamGuide } from "./team-guide.js";

test("a new user can follow the team guide from a plan to landed work", async (t) => {
  await followTeamGuide(await World.create(t));
});
