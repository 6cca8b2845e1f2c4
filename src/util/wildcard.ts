/** To OpenCode, a backslash is a slash, and a pattern that ends in " *" also matches the command without arguments. */
export function listReadings(pattern: string): string[] {
  const plain = pattern.replaceAll("\\", "/");
  return plain.endsWith(" *") ? [plain, plain.slice(0, -2)] : [plain];
}

/** Matches as OpenCode's permission rules do. `*` is any text, and `?` is one character that matches `single`. */
export function matchesWildcard(pattern: string, text: string, single = "."): boolean {
  return listReadings(pattern).some((reading) => {
    const source = reading
      .replace(/[.+^${}()|[\]]/g, "\\$&")
      .replace(/\*+|\?/g, (wild) => (wild === "?" ? single : ".*"));
    return new RegExp(`^${source}$`, "s").test(text.replaceAll("\\", "/"));
  });
}
