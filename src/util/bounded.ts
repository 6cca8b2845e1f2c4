/** Forgets the oldest entry of a full map or set, so that it holds at most `most` after the next one is added. */
export function makeRoom(kept: Map<string, unknown> | Set<string>, most: number): void {
  const [oldest] = kept.keys();
  if (oldest && kept.size >= most) kept.delete(oldest);
}
