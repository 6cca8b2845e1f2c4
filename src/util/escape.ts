/** Patterns that match a given text and nothing else. */

export function literalGlob(path: string): string {
  return path.replace(/[\\*?[\]{}()!+@|"]/g, "\\$&");
}

export function literalRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
