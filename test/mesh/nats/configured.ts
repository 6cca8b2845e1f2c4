import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { startNats } from "../../support/nats.js";
import { scratch } from "../../support/scratch.js";

export const JETSTREAM = `jetstream { store_dir: "./jetstream" }`;

/** A server on loopback with these lines as its config file. It outlasts the test's peers. */
export async function configuredServer(t: TestContext, ...lines: string[]) {
  const folder = join(scratch(t), "nats");
  mkdirSync(folder);
  const config = join(folder, "server.conf");
  writeFileSync(config, lines.join("\n"));
  const running = await startNats(folder, -1, { config });
  t.after(() => t.after(() => running.end("SIGKILL")));
  return running;
}
