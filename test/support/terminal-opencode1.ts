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
