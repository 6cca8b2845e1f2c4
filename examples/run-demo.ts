/** What the demos share: their output, and a throw-away world that goes however they end. */
import { styleText } from "node:util";
import { World } from "../test/support/world.js";

const colour = process.stdout.isTTY && !process.env.NO_COLOR;
const paint = (style: Parameters<typeof styleText>[0], text: string) => (colour ? styleText(style, text) : text);
const COLOURS = ["cyan", "magenta", "yellow", "blue"] as const;
const names: string[] = [];

let steps = 0;
export const step = (title: string) => console.log(`\n${paint("bold", `${++steps}. ${title}`)}`);

/** Prints what an agent did and, below it, what came of that. */
export function show({ name }: { name: string }, action: string, result = "") {
  if (!names.includes(name)) names.push(name);
  console.log(`   ${paint(COLOURS[names.indexOf(name) % COLOURS.length], name.padEnd(8))}  ${action}`);
  for (const line of result.split("\n").filter(Boolean)) console.log(" ".repeat(15) + paint("dim", line));
}

/** `play` gives the closing words. The process ends with status 1 if it throws. */
export async function runDemo(title: string, play: (world: World) => Promise<string>) {
  const interrupted = new Promise<number>((resolve) => {
    process
      .on("SIGINT", () => resolve(130))
      .on("SIGTERM", () => resolve(143))
      .on("SIGHUP", () => resolve(129));
    process.stdout.on("error", () => resolve(141));
  });
  const world = await World.create();
  console.log(paint("bold", `opencode-peermesh: ${title}`));
  console.log("The model is scripted and runs on this machine, so no API key is needed.");
  console.log(`Everything happens in ${world.root}, which is removed at the end.`);
  const played = play(world).then((words) => {
    console.log(`\n${paint("green", "Done.")} ${words}`);
    return 0;
  });
  const status = await Promise.race([interrupted, played]).catch((error: Error) => {
    console.error(`\nThe demo failed: ${error.message}`);
    return 1;
  });
  await world.close();
  // After an interrupt, a step may still be waiting for a host that is gone.
  process.exit(status);
}
