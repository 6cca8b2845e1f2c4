import type { z } from "zod";

export type Handler<Sink> = (payload: unknown, sink: Sink) => void;

/** Makes handlers that pass over an event which does not have the shape that we rely on. */
export function handlers<Sink>(): <T>(shape: z.ZodType<T>, handle: (payload: T, sink: Sink) => void) => Handler<Sink> {
  return (shape, handle) => (payload, sink) => {
    const parsed = shape.safeParse(payload);
    if (parsed.success) handle(parsed.data, sink);
  };
}
