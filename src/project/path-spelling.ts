/** One form for all spellings of a path that name the same file. macOS ignores letter case and how accents are encoded. */
export function toComparable(path: string): string {
  return process.platform === "darwin" ? path.normalize("NFC").toLowerCase() : path;
}
