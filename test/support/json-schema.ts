import { z } from "zod";

/** A tool's arguments as the model sees them. The plugin has its own copy of zod, so each schema is asked for its description. */
export function toJsonSchema(args: z.ZodRawShape, io: "input" | "output" = "input") {
  return z.toJSONSchema(z.object(args), { io, metadata: { get: (schema) => schema.meta?.() } as never });
}
