import type { TuiPluginModule } from "@opencode-ai/plugin/tui";
import { features } from "./features/index.js";
import { tui } from "./hosts/opencode/v1/tui.js";
import { setup } from "./hosts/opencode/v2/tui.js";

/** OpenCode 1 calls `tui`, and OpenCode 2 calls `setup`. */
const plugin: TuiPluginModule & { setup(context: unknown): Promise<(() => void) | undefined> } = {
  id: "opencode-peermesh",
  tui: (api) => tui(features, api),
  setup: (context) => setup(features, context),
};

export default plugin;
