import type { z } from "zod";

export type Handler<Sink> = (payload: unknown, sink: Sink) => void;

/** Makes handlers that skip an event which does not have the shape that we rely on. */
export function defineHandlers<Sink>() {
  return <T>(shape: z.ZodType<T>, handle: (payload: T, sink: Sink) => void): Handler<Sink> =>
    (payload, sink) => {
      const parsed = shape.safeParse(payload);
      if (parsed.success) handle(parsed.data, sink);
    };
}
