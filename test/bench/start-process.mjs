/** One fresh process of the start benchmark. Plain JavaScript, since a loader would be measured too. */
import { watch } from "node:fs";

const [side, directory, storageDir] = process.argv.slice(2);

async function packages() {
  const start = performance.now();
  await Promise.all([
    import("nanoid"),
    import("msgpackr"),
    import("proper-lockfile"),
    import("zod"),
    import("@opencode-ai/plugin"),
  ]);
  return { total: performance.now() - start };
}

/** The mesh opens in the background, and is open once peers can find it in the registry. */
async function plugin() {
  const watcher = watch(`${storageDir}/registry`);
  const registered = new Promise((done) => watcher.on("change", (_, name) => name?.endsWith(".json") && done()));
  const start = performance.now();
  const { default: entry } = await import("../../dist/server.js");
  const hooks = await entry.server({ client: {}, directory, worktree: directory }, { storageDir });
  await hooks.config({});
  const hostWaits = performance.now() - start;
  await registered;
  const total = performance.now() - start;
  watcher.close();
  // The host reads the tools' arguments for its first request to a model, and that builds their schemas.
  const firstRequest = performance.now();
  if (process.argv.includes("schemas")) for (const tool of Object.values(hooks.tool)) Object.values(tool.args);
  const withSchemas = hostWaits + performance.now() - firstRequest;
  await hooks.dispose();
  return { total, hostWaits, withSchemas };
}

process.stdout.write(JSON.stringify(await (side === "plugin" ? plugin() : packages())));
