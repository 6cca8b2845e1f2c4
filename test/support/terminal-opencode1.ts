/** How the TUI of OpenCode 1 is started. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { OpenCode1 } from "./opencode.js";
import { binary, environment, PLUGIN, seedConfigFolder } from "./opencode-setup.js";
import type { Launch, TerminalOptions } from "./terminal.js";
import type { World } from "./world.js";

export async function launchOpenCode1(world: World, options: TerminalOptions): Promise<Launch> {
  const { plugin = PLUGIN, tuiPlugin = plugin, tuiConfig, attach, args = [], directory } = options;
  const folder = await mkdtemp(join(world.root, "tmp", "tui-"));
  await seedConfigFolder(folder);
  const file = join(folder, "tui.json");
  await writeFile(file, JSON.stringify({ ...(tuiPlugin && { plugin: [tuiPlugin] }), ...tuiConfig }));
  const server = (attach as OpenCode1 | undefined)?.address;
  return {
    command: [binary(), ...(server ? ["attach", server.url, "--dir", directory] : []), ...args],
    env: {
      OPENCODE_TUI_CONFIG: file,
      ...(server && { OPENCODE_SERVER_PASSWORD: server.password }),
      ...environment(world, options),
    },
    ready: /ctrl\+p\s+commands/,
  };
}

/** Writes a TUI plugin that runs `body` with the host's `api` and our own `entry`, and returns its spec. */
export async function wrappedEntry(world: World, body: string) {
  const folder = await mkdtemp(join(world.root, "tmp", "wrapper-"));
  const manifest = { name: "wrapper", type: "module", exports: { "./tui": "./tui.js" } };
  await writeFile(join(folder, "package.json"), JSON.stringify(manifest));
  await writeFile(
    join(folder, "tui.js"),
    `import entry from ${JSON.stringify(`${PLUGIN}/dist/tui.js`)};
    export default { id: entry.id, async tui(api, ...rest) { ${body} } };`,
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
    return entry.tui(without(api, ${JSON.stringify(path.split("."))}), ...rest);`,
  );
}
