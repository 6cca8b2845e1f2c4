import { setImmediate } from "node:timers/promises";

const SLICE_MS = 15;

/** Visits each item, and lets the host's other work run in between. */
export async function visitPaced<T>(items: Iterable<T> | AsyncIterable<T>, visit: (item: T) => void): Promise<void> {
  let since = performance.now();
  for await (const item of items) {
    visit(item);
    if (performance.now() - since < SLICE_MS) continue;
    await setImmediate();
    since = performance.now();
  }
}
