/**
 * Runs `peermesh watch` on a real OpenCode with six workers, and draws its screen as docs/watch.svg, or as the file
 * named on the command line. Only the model is scripted.
 */
import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { openWatch, startStuckTeam, waitForTeam } from "../test/support/stuck-team.js";
import { sideBySide } from "../test/support/terminal-svg.js";
import { World } from "../test/support/world.js";

const [COLUMNS, ROWS] = [88, 18];

const file = process.argv[2] ?? fileURLToPath(new URL("../docs/watch.svg", import.meta.url));
const world = await World.create();
try {
  const { host } = await startStuckTeam(world);
  const terminal = openWatch(world, host.directory, COLUMNS, ROWS);
  await waitForTeam(terminal);
  const description = "peermesh watch with six workers. The three that need the user are on top, with the cause.";
  await writeFile(file, sideBySide(description, { "peermesh watch": terminal }, ROWS));
  console.log(`Wrote ${file}.`);
} finally {
  await world.close();
}
