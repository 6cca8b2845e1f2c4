import { test } from "node:test";
import { VERSION } from "../support/host.js";
import { installed, sourceCopy, tarball } from "../support/package.js";
import { World } from "../support/world.js";
import { followTeamGuide } from "./team-guide.js";

// An install takes long, so each version of OpenCode gets one of the two sources.
const source = VERSION === 1 ? "npm pack" : "a git URL";

test(`the team guide works with a copy that was installed from ${source}`, async (t) => {
  const world = await World.create(t);
  const spec = VERSION === 1 ? await tarball(world) : `git+file://${await sourceCopy(world)}`;
  await followTeamGuide(world, (await installed(world, spec)).folder);
});
