/** How the TUI of OpenCode 2 is started. */
import { binary } from "./opencode-setup.js";
import type { OpenCode2 } from "./opencode2.js";
import { environment2 } from "./opencode2-setup.js";
import type { Launch, TerminalOptions } from "./terminal.js";
import type { World } from "./world.js";

export async function launchOpenCode2(world: World, options: TerminalOptions): Promise<Launch> {
  const { tuiPlugin, tuiConfig, attach, args = [] } = options;
  const server = (attach as OpenCode2 | undefined)?.address;
  // The TUI entry loads by itself beside the server entry.
  const plugins = tuiPlugin === undefined ? [] : ["-opencode-peermesh", ...(tuiPlugin ? [tuiPlugin] : [])];
  return {
    // With neither flag it would start a background service that outlives the test.
    command: [binary(2), ...(server ? ["--server", server.url] : ["--standalone"]), ...args],
    env: {
      OPENCODE_CLI_CONFIG_CONTENT: JSON.stringify({ plugins, ...tuiConfig }),
      ...(server && { OPENCODE_PASSWORD: server.password }),
      ...environment2(world, options),
    },
    ready: /Build · main/,
  };
}
