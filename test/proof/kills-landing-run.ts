/** `npm run kills:landing -- [--kills N] [--seed N]`. The seed fixes the choices, but not the timing. */
import { randomInt } from "node:crypto";
import { Command } from "commander";
import { killLandings } from "./kills-landing.js";
import { parseCount, seeded } from "./random.js";

const { kills, seed } = new Command("kills:landing")
  .description("Kills landings while eight run at once, and checks that each happens exactly once.")
  .option("--kills <number>", "how many", parseCount, 200)
  .option("--seed <number>", "chooses the moments", parseCount, randomInt(1e9))
  .parse()
  .opts<{ kills: number; seed: number }>();

console.log(`seed ${seed}`);
// The scratch folder goes when this process exits.
const { alone, withGroup, steps, merges, already, failed } = await killLandings({ after() {} }, kills, seeded(seed));
console.log(`${alone + withGroup} kills: ${alone} of the process alone, ${withGroup} of its process group`);
console.log(
  `they fell in: ${Object.entries(steps)
    .map(([step, count]) => `${step} ${count}`)
    .join(", ")}`,
);
console.log(`${merges} pieces of work landed once each (${already} ended as "already"), and ${failed} bad ones never`);
console.log("every commit of the target passed the check, the user's changes are intact, and no lock is left");
