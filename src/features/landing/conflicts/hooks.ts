import type { FeatureEnv, Sessions } from "../../../api/feature.js";
import type { ToolObserver } from "../../../api/tool-hooks.js";

export function observeEdits(_env: FeatureEnv, _sessions: Sessions): ToolObserver {
  return {};
}
