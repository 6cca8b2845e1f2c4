import { dirname } from "node:path";
import { test } from "node:test";
import { NATS_SERVER, NO_NATS } from "../support/nats.js";
import { freePort } from "../support/port.js";
import { World } from "../support/world.js";
import { followGuide } from "./reader.js";

test("a new user can follow the guide to other machines", { skip: NO_NATS }, async (t) => {
  const world = await World.create(t);
  world.env.PATH += `:${dirname(NATS_SERVER)}`;
  await followGuide(world, "machines.md", { replace: { 4222: String(await freePort()) } });
});
