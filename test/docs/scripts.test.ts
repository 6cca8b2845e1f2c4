import { mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../support/cli.js";
import { World } from "../support/world.js";
import { addRepository, followGuide, replyTo, script } from "./reader.js";

test("a new user can follow the guide to scripts and CI", async (t) => {
  const world = await World.create(t);
  const directory = await addRepository(world, "shop", { "build.log": "error: login.js is missing\n" });
  // What `npm install` of a folder leaves.
  await mkdir(join(directory, "node_modules"));
  await symlink(ROOT, join(directory, "node_modules/opencode-peermesh"));
  const host = await world.host("shop", { directory, options: { name: "backend" } });
  await host.prompt(await host.createSession(), "Hello.");
  script(world, "Is it safe to deploy?", ({ news }) => replyTo(news, "Yes, the migration is done."), { text: "ok" });
  await followGuide(world, "scripts.md");
});
