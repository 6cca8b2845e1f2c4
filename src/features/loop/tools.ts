import { z } from "zod";
import { formatJsonResult } from "../../api/json-result.js";
import { defineTool, type Tool } from "../../api/tool.js";
import type { Caller } from "./operations.js";

type Loop = typeof import("./operations.js");

const repo = z.string().optional();
const base = z.string().optional();
const task = z.string().max(20_000);
const agent = z.string().max(200).optional();

/** `binding` says that the host reports the exit code of each command. Then only passes that it saw count. */
export function createTools(binding: boolean): Tool[] {
  const loopTool = <Shape extends z.ZodRawShape>(
    name: string,
    description: string,
    args: Shape,
    operation: (loop: Loop) => (caller: Caller, args: z.infer<z.ZodObject<Shape>>) => Promise<object>,
  ): Tool =>
    defineTool({
      name: `code_agent_plusplus_${name}`,
      // The model chooses the repository, and git runs the filters that its config names.
      effect: "run",
      description,
      args,
      async run(given, context) {
        const [loop, { createActor }] = await Promise.all([import("./operations.js"), import("../../api/actors.js")]);
        const caller = { actor: await createActor(context), directory: context.directory, binding };
        const result = await operation(loop)(caller, given);
        return formatJsonResult(result, "The gravest findings come first: fix them and ask again.");
      },
    });

  return [
    loopTool(
      "start_loop",
      "Call before a coding task. Gives a traceId, the files to read, the edit boundary and the commands that must pass. The same task resumes its trace.",
      { task, repo, agent, type: z.enum(["auto", "bugfix", "feature", "refactor"]).optional(), base },
      (loop) => loop.startLoop,
    ),
    loopTool(
      "step",
      'Report an action ("edit", "run-test" or other) to the trace. Runs nothing.',
      {
        traceId: z.string(),
        action: z.string().min(1).max(200),
        repo,
        agent,
        files: z.array(z.string().max(4096)).optional(),
        reason: z.string().max(4000).optional(),
        command: z.string().max(4000).optional(),
        result: z.enum(["passed", "failed", "skipped", "unknown"]).optional(),
        output: z.string().optional(),
      },
      (loop) => loop.step,
    ),
    loopTool(
      "evaluate",
      "Check the changes that git sees against the boundary, the imports and the evidence. Gives findings and the next action.",
      {
        task,
        repo,
        traceId: z.string().optional(),
        base,
        phase: z.enum(["preflight", "after-edit", "repair"]).optional(),
        failOn: z.enum(["forbidden", "required", "risk"]).optional(),
      },
      (loop) => loop.evaluate,
    ),
    loopTool(
      "repair",
      "List the actions and files that would clear what blocks the task.",
      { task, repo, traceId: z.string().optional(), base },
      (loop) => loop.repair,
    ),
    loopTool(
      "finalize",
      "Call before you say that the task is done. Evaluates afresh, and grants success only on evidence.",
      {
        task,
        traceId: z.string(),
        repo,
        base,
        finalState: z.enum(["success", "partial_success", "failed", "blocked"]).optional(),
      },
      (loop) => loop.finalize,
    ),
  ];
}
