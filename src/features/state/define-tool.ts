import type { z } from "zod";
import { formatJsonResult, measureJson } from "../../api/json-result.js";
import { defineTool, type Tool, type Definition as ToolDefinition } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import type { Actor } from "../../project/actor.js";

const MAX_INPUT_BYTES = 1024 * 1024;

type State = typeof import("./actions.js");

/** A tool's result, and the state file to point the model to if the result is too long to show. */
export type Answer = [result: object, file: string];

interface Definition<Shape extends z.ZodRawShape> extends Omit<ToolDefinition<Shape>, "run"> {
  run(args: z.infer<z.ZodObject<Shape>>, actor: Actor, state: State, context: ToolContext): Promise<Answer>;
}

export function defineStateTool<Shape extends z.ZodRawShape>({ run, ...definition }: Definition<Shape>): Tool {
  return defineTool({
    ...definition,
    async run(args, context) {
      const bytes = measureJson(args);
      if (bytes > MAX_INPUT_BYTES)
        throw new Error(`the arguments are ${bytes} bytes and the limit is ${MAX_INPUT_BYTES}. Store less at a time.`);
      const [state, { createActor }] = await Promise.all([import("./actions.js"), import("../../api/actors.js")]);
      const actor = await createActor(context);
      const [result, file] = await run(args, actor, state, context);
      return formatJsonResult(result, `All of it is in ${actor.folder.resolvePath(file)}.`);
    },
  });
}
