/** Patterns that match a given text and nothing else. */

export function escapeGlob(path: string): string {
  return path.replace(/[\\*?[\]{}()!+@|"]/g, "\\$&");
}

export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
