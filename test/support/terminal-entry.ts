/** Our TUI entry inside a plugin of the test's, which can change what the host gives it. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { VERSION } from "./host.js";
import { PLUGIN } from "./opencode-setup.js";
import type { World } from "./world.js";

/** Writes a TUI plugin that runs `body` with the host's `api`, and returns its spec. `start(api)` runs our entry. */
export async function wrappedEntry(world: World, body: string) {
  const folder = await mkdtemp(join(world.root, "tmp", "wrapper-"));
  const manifest = { name: "wrapper", type: "module", exports: { "./tui": "./tui.js" } };
  const hook = VERSION === 1 ? "tui" : "setup";
  await writeFile(join(folder, "package.json"), JSON.stringify(manifest));
  await writeFile(
    join(folder, "tui.js"),
    `import entry from ${JSON.stringify(`${PLUGIN}/dist/tui.js`)};
    export default { id: "wrapper", async ${hook}(api, ...rest) {
      const start = (given) => entry.${hook}(given, ...rest);
      ${body}
    } };`,
  );
  return folder;
}

/** Our TUI entry, as on a host that lacks the API at `path`, such as "keymap.registerLayer". */
export function entryWithout(world: World, path: string) {
  return wrappedEntry(
    world,
    `const without = (whole, [key, ...deeper]) => new Proxy({}, {
      get(_, name) {
        if (name === key) return deeper.length > 0 ? without(whole[name], deeper) : undefined;
        return typeof whole[name] === "function" ? whole[name].bind(whole) : whole[name];
      },
    });
    return start(without(api, ${JSON.stringify(path.split("."))}));`,
  );
}
