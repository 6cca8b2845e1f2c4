/** Reads parsed JSON, YAML and TOML, which may have any shape. */

/** The fields of a table in a parsed manifest. Anything else has none. */
export function asTable(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

/** Every string at any depth of a parsed value. */
export function collectStrings(value: unknown): string[] {
  return typeof value === "string" ? [value] : Object.values(asTable(value)).flatMap(collectStrings);
}

/** A setting that is one string or a list of strings. Unlike `collectStrings`, it skips nested values. */
export function toStringList(value: unknown): string[] {
  return [value].flat().filter((one) => typeof one === "string");
}

/** Reads a manifest with `parse`. A broken one counts as empty, because its runner will fail and say why. */
export function parseOrEmpty<T extends object>(parse: (text: string) => unknown, text = ""): Partial<T> {
  try {
    return parse(text) ?? {};
  } catch {
    return {};
  }
}
