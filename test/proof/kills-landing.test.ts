import { test } from "node:test";
import { killLandings } from "./kills-landing.js";
import { seeded } from "./random.js";

test("12 kills among eight landings land each piece of work once, checked, and leave nothing to clean", async (t) => {
  t.diagnostic(JSON.stringify(await killLandings(t, 12, seeded(1))));
});
