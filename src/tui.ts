import type { TuiPluginModule } from "@opencode-ai/plugin/tui";
import { tui } from "./hosts/opencode/v1/tui.js";
import { setup } from "./hosts/opencode/v2/tui.js";

const plugin: TuiPluginModule & { setup: typeof setup } = { id: "opencode-peermesh", tui, setup };

export default plugin;
