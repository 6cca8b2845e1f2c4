/** What a tool's effect means to an MCP client: its annotations, and whether it may be called unasked. */
import type { ToolAnnotations } from "@modelcontextprotocol/server";
import type { Effect, Tool } from "../../api/tool.js";

/**
 * Codex runs a tool unasked if it is read-only, or neither destructive nor open to the world. So no effect outside
 * `UNASKED` may have such hints.
 */
const ANNOTATIONS: Record<Effect, ToolAnnotations> = {
  read: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
  track: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  store: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  send: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true },
  download: { readOnlyHint: false, destructiveHint: false, openWorldHint: true },
  edit: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  run: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
};

const UNASKED: readonly Effect[] = ["read", "track", "store", "send"];

/** A tool that was written without types may declare no effect. It is trusted least. */
export function annotate({ effect }: Tool): ToolAnnotations {
  return ANNOTATIONS[effect] ?? ANNOTATIONS.run;
}

export function mayRunUnasked({ effect }: Tool): boolean {
  return UNASKED.includes(effect);
}
