import { z } from "zod";
import { findNearestNames } from "../registry/names.js";
import { errorText } from "../util/errors.js";
import { without } from "../util/json.js";
import { formatJsonResult } from "./json-result.js";
import type { ToolContext } from "./tool-context.js";

export interface ToolResult {
  text: string;
  isError: boolean;
}

/** The most that a call can do. An MCP client gives the only consent, and decides by this whether to ask its user. */
export type Effect =
  /** Changes nothing. */
  | "read"
  /** Updates peermesh's own records, and loses nothing that was stored. */
  | "track"
  /** May overwrite or delete peermesh's own records. */
  | "store"
  /** Sends to peers, which may be on other machines. */
  | "send"
  /** Requests an address that the model chose. */
  | "download"
  /** Changes files that the model chose. */
  | "edit"
  /** Starts, feeds or ends a command, script, check or agent. */
  | "run";

export interface Tool<Context = ToolContext> {
  name: string;
  description: string;
  args: z.ZodRawShape;
  effect: Effect;
  /** Checks the arguments, since no host does. Never rejects: a failure is text for the model. */
  call(args: unknown, context: Context): Promise<ToolResult>;
}

export interface Definition<Shape extends z.ZodRawShape, Context = ToolContext>
  extends Pick<Tool, "name" | "description" | "effect"> {
  args: Shape;
  /** What a thrown error becomes: `{"success": false, "error": …}`, or "error: …" if the tool answers in text. */
  format?: "json" | "text";
  /** Rewrites other spellings of the arguments before they are checked. The schema does not list them. */
  respell?(given: Record<string, unknown>): Record<string, unknown>;
  run(args: z.infer<z.ZodObject<Shape>>, context: Context): Promise<string | ToolResult>;
}

export function decodeJson(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    // It is plain text, and the schema will say what is wrong with it.
    return value;
  }
}

/** An object, or a list of them, without the fields that are null. */
export function dropNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => dropNulls(decodeJson(item)));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

/** Models send null for what they leave out, and JSON text where a list, object, number or flag is due. */
function normalizeArgs(shape: z.ZodRawShape, given: Record<string, unknown>): Record<string, unknown> {
  const args: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(given)) {
    const expected = Object.hasOwn(shape, key) ? shape[key] : undefined;
    if (!expected) {
      const known = Object.keys(shape);
      if (known.length === 0) continue;
      throw new Error(
        `there is no argument ${JSON.stringify(key.slice(0, 64))}. Use ${findNearestNames(key, known, known.length).join(", ")}.`,
      );
    }
    if (value === null) continue;
    args[key] = value;
    if (z.safeParse(expected, value).success) continue;
    const decoded = decodeJson(value);
    const readings = [decoded, dropNulls(decoded), key === "id" && typeof value === "number" ? `${value}` : value];
    args[key] = readings.find((reading) => z.safeParse(expected, reading).success) ?? decoded;
  }
  return args;
}

function checkArgs<Shape extends z.ZodRawShape>(
  shape: Shape,
  given: Record<string, unknown>,
): z.infer<z.ZodObject<Shape>> {
  const parsed = z.object(shape).safeParse(normalizeArgs(shape, given), {
    error: (issue) => (issue.input === undefined ? "it is required" : undefined),
  });
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.slice(0, 5).map((issue) => `argument "${issue.path.join(".")}": ${issue.message}`);
  throw new Error(`${faults.join("; ")}. Correct it and call again.`);
}

/** Gives `name` the value that came under one of its other spellings. Two different values are refused. */
export function mergeSpellings(
  given: Record<string, unknown>,
  name: string,
  ...spellings: string[]
): Record<string, unknown> {
  const keys = [name, ...spellings];
  const [first, ...others] = keys.filter((key) => (given[key] ?? "") !== "");
  if (first === undefined) return given;
  const conflict = others.find((key) => given[key] !== given[first]);
  if (conflict)
    throw new Error(`"${first}" and "${conflict}" are the same argument, with different values. Give only "${name}".`);
  return { ...without(given, ...keys), [name]: given[first] };
}

/** Models send "" or [] for an object that they have nothing to put in. */
export function blankAsEmpty(given: unknown): unknown {
  return given === "" || (Array.isArray(given) && given.length === 0) ? {} : given;
}

export function toJsonSchema({ args }: Tool): Record<string, unknown> {
  const { $schema: _, ...schema } = z.toJSONSchema(z.object(args), { io: "input" });
  return schema;
}

export function defineTool<Shape extends z.ZodRawShape, Context = ToolContext>({
  run,
  format = "json",
  respell = (given) => given,
  ...declaration
}: Definition<Shape, Context>): Tool<Context> {
  return {
    ...declaration,
    async call(args, context) {
      try {
        const given = z.record(z.string(), z.unknown()).catch({}).parse(args);
        const result = await run(checkArgs(declaration.args, respell(given)), context);
        return typeof result === "string" ? { text: result, isError: false } : result;
      } catch (error) {
        const cause = errorText(error);
        return {
          text: format === "text" ? `error: ${cause}` : formatJsonResult({ success: false, error: cause }, ""),
          isError: true,
        };
      }
    },
  };
}

export function requireArg<T>(value: T | undefined, name: string, action: string): T {
  if (value !== undefined) return value;
  throw new Error(`the action "${action}" needs "${name}". Add it and call again.`);
}
