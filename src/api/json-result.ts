/** Hosts cut a result at about 50 KiB, and keep nothing of a single line that is longer. */
export const MAX_RESULT_BYTES = 48_000;
const CHARACTERS_PER_ITEM = 8;
const LEAST_ITEMS = 16;

export function measureJson(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** A copy whose strings have at most `length` characters, and whose lists and objects shrink in step. */
function clip(value: unknown, length: number): unknown {
  const items = Math.max(LEAST_ITEMS, Math.ceil(length / CHARACTERS_PER_ITEM));
  if (typeof value === "string") return value.length > length ? `${value.slice(0, length).toWellFormed()}…` : value;
  if (Array.isArray(value)) return value.slice(0, items).map((item) => clip(item, length));
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).slice(0, items);
  return Object.fromEntries(entries.map(([key, item]) => [key, clip(item, length)]));
}

/** Always valid JSON that the host passes on whole. `rest` tells where to find what had to be cut. */
export function formatJsonResult(value: object, rest: string): string {
  const fits = (text: string): boolean => Buffer.byteLength(text) <= MAX_RESULT_BYTES;
  const whole = JSON.stringify(value);
  if (fits(whole)) return whole;
  // The outcome stays the first field, and is kept even if nothing else fits.
  const success = "success" in value && typeof value.success === "boolean" ? { success: value.success } : {};
  const note = { ...success, truncated: `This result was cut from ${Buffer.byteLength(whole)} bytes. ${rest}` };
  let best = JSON.stringify(note);
  for (let low = 0, high = MAX_RESULT_BYTES; high - low > 16; ) {
    const length = (low + high) >> 1;
    const text = JSON.stringify(Object.assign({ ...note }, clip(value, length), note));
    if (fits(text)) [low, best] = [length, text];
    else high = length;
  }
  return best;
}
