/** `npm run kills -- [--library N] [--opencode N] [--seed N]`. The seed fixes the choices, but not the timing. */
import { randomInt } from "node:crypto";
import { Command } from "commander";
import { killLibraryPeers } from "./kills-library.js";
import { killOpenCode } from "./kills-opencode.js";
import { parseCount, seeded } from "./random.js";

const { library, opencode, seed } = new Command("kills")
  .description("Kills real processes under traffic, and checks that no mail is lost, reordered or doubled.")
  .option("--library <kills>", "kills of library senders and recipients", parseCount, 500)
  .option("--opencode <kills>", "kills of OpenCode, shared between versions 1 and 2", parseCount, 50)
  .option("--seed <number>", "chooses victims and pauses", parseCount, randomInt(1e9))
  .parse()
  .opts<{ library: number; opencode: number; seed: number }>();

const random = seeded(seed);
console.log(`seed ${seed}`);

if (library > 0) {
  const { senders, recipients, whileJoining, messages, repeats } = await killLibraryPeers(library, random);
  console.log(
    `library: ${senders + recipients} kills (${senders} of senders, ${recipients} of recipients; ${whileJoining} just after a start),`,
    `${messages} messages, none lost or reordered, ${repeats} given again to a killed handler`,
  );
}
for (const [version, kills] of [
  [1, Math.ceil(opencode / 2)],
  [2, Math.floor(opencode / 2)],
] as const) {
  if (kills === 0) continue;
  const { received, sent } = await killOpenCode(version, kills, random);
  console.log(
    `OpenCode ${version}: ${kills} kills, ${received} messages in and ${sent} out, none lost, reordered or doubled`,
  );
}
