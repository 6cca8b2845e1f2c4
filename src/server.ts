import type { PluginModule } from "@opencode-ai/plugin";
import { features } from "./features/index.js";
import { startServer } from "./hosts/opencode/v1/plugin.js";
import { setup } from "./hosts/opencode/v2/plugin.js";

/** OpenCode 1 calls `server`, and OpenCode 2 calls `setup`. */
const plugin: PluginModule & { setup(context: unknown): Promise<(() => Promise<void>) | undefined> } = {
  id: "opencode-peermesh",
  server: (input, options) => startServer(features, input, options),
  setup: (context) => setup(features, context),
};

export default plugin;
