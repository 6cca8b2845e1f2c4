import type { TuiPluginModule } from "@opencode-ai/plugin/tui";
import { tui } from "./hosts/opencode1/tui.js";
import { setup } from "./hosts/opencode2/tui.js";

const plugin: TuiPluginModule & { setup: typeof setup } = { id: "opencode-peermesh", tui, setup };

export default plugin;
