/** Line ranges, and how they move from one version of a file to another. */

/** Counted from 0, and without `end`. An empty range is the gap before line `start`. */
export type Range = [start: number, end: number];

export interface Hunk {
  from: Range;
  to: Range;
}

/** Git takes changes of neighbouring lines as one conflict, so ranges that only touch are the same place. */
export function touches(one: Range, other: Range): boolean {
  return one[0] <= other[1] && other[0] <= one[1];
}

/** Reads a diff that has no context lines. */
export function parseHunks(diff: string): Hunk[] {
  const toRange = (first = "", count = "1"): Range => {
    const start = Number(first) - (count === "0" ? 0 : 1);
    return [start, start + Number(count)];
  };
  return Array.from(diff.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g), (found) => ({
    from: toRange(found[1], found[2]),
    to: toRange(found[3], found[4]),
  }));
}

/** The range in the other version. It grows to take in each change that it touches. */
export function moveRange([start, end]: Range, hunks: readonly Hunk[]): Range {
  const moved: Range = [start, end];
  for (const { from, to } of hunks) {
    if (from[1] < start) moved[0] = start + to[1] - from[1];
    else if (from[0] <= start) moved[0] = to[0];
    if (from[0] <= end) moved[1] = Math.max(end - from[1], 0) + to[1];
  }
  return moved;
}

/**
 * Resolves each conflict of a merged file in favour of our side, and says where those lines are. Markers are known
 * by their labels, which are commit ids, so the file's own text is never taken for the start or end of a conflict.
 */
export function takeOurs(merged: string, ours: string, theirs: string): { text: string; ranges: Range[] } {
  const [opening, closing] = [new RegExp(`^(<+) ${ours}`), new RegExp(`^>+ ${theirs}`)];
  const kept: string[] = [];
  const ranges: Range[] = [];
  let divider: RegExp | undefined;
  let isTheirs = false;
  let start = 0;
  for (const line of merged.split("\n")) {
    const size = opening.exec(line)?.[1]?.length;
    if (size) {
      divider = new RegExp(`^(={${size}}\r?$|\\|{${size}} )`);
      start = kept.length;
    } else if (divider && closing.test(line)) {
      ranges.push([start, kept.length]);
      [divider, isTheirs] = [undefined, false];
    } else if (divider?.test(line)) isTheirs = true;
    else if (!isTheirs) kept.push(line);
  }
  return { text: kept.join("\n"), ranges };
}
