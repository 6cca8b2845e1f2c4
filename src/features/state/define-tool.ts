import type { z } from "zod";
import { jsonResult } from "../../api/json-result.js";
import { defineTool, type Tool, type Definition as ToolDefinition } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import type { Actor } from "../../project/actor.js";

const MAX_INPUT_BYTES = 1024 * 1024;

export type State = typeof import("./actions.js");

/** A result, and the state file that has all of it. */
export type Answer = [result: object, file: string];

interface Definition<Shape extends z.ZodRawShape> extends Omit<ToolDefinition<Shape>, "toolset" | "run"> {
  run(args: z.infer<z.ZodObject<Shape>>, actor: Actor, state: State, context: ToolContext): Promise<Answer>;
}

export function needed<T>(value: T | undefined, name: string, action: string): T {
  if (value !== undefined) return value;
  throw new Error(`the action "${action}" needs "${name}". Add it and call again.`);
}

/** State does not depend on the mesh: where that cannot open, nobody else counts as live. */
export async function createActor(context: ToolContext, state: State): Promise<Actor> {
  const { sessionId, directory } = context;
  const [folder, me] = await Promise.all([state.StateFolder.of(directory), context.localPeer().catch(() => undefined)]);
  const rival = async (other: unknown): Promise<string | undefined> =>
    typeof other === "string" && other !== sessionId ? me?.findLiveName(other) : undefined;
  return { folder, sessionId, rival };
}

export function defineStateTool<Shape extends z.ZodRawShape>({ run, ...face }: Definition<Shape>): Tool {
  return defineTool({
    ...face,
    toolset: "state",
    async run(args, context) {
      const bytes = Buffer.byteLength(JSON.stringify(args));
      if (bytes > MAX_INPUT_BYTES)
        throw new Error(`the arguments are ${bytes} bytes and the limit is ${MAX_INPUT_BYTES}. Store less at a time.`);
      const state = await import("./actions.js");
      const actor = await createActor(context, state);
      const [result, file] = await run(args, actor, state, context);
      return jsonResult(result, `All of it is in ${actor.folder.resolvePath(file)}.`);
    },
  });
}

/** What a session should still know after its context is compacted. */
export async function stateDigest(directory: string, sessionId: string): Promise<string | undefined> {
  const { summarizeState, StateFolder } = await import("./actions.js");
  return summarizeState(await StateFolder.of(directory), sessionId);
}
