import type { Sessions } from "../../api/feature.js";
import type { FeatureSet } from "../../api/feature-set.js";
import type { ToolContext } from "../../api/tool-context.js";
import type { OpenCalls } from "../../sessions/open-calls.js";
import type { StatusTracker } from "../opencode/status/tracker.js";

/** What a CLI worker needs of the plugin in its directory. It reports its turns there as OpenCode's sessions do. */
export interface WorkerRuntime extends Sessions {
  readonly features: FeatureSet;
  readonly status: StatusTracker;
  readonly calls: OpenCalls;
  started(sessionId: string): void;
  failed(sessionId: string, error?: string): void;
  ended(sessionId: string): void;
  createToolContext(
    sessionId: string,
    callId?: string,
    signal?: AbortSignal,
  ): Pick<ToolContext, "sessionId" | "reportsTo" | "directory" | "localPeer" | "kept">;
}
