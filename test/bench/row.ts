/** One line of the speed table: our figure beside a baseline measured in the same run. */
export interface Row {
  measure: string;
  ours: number;
  base: number;
  baseline: string;
  unit: string;
  /** A bound on the ratio ours / base. */
  target?: { atMost: number } | { atLeast: number };
  note?: string;
}

export function median(values: number[]): number {
  const sorted = [...values].sort((a, b) => a - b);
  const low = sorted[Math.floor((sorted.length - 1) / 2)];
  const high = sorted[Math.floor(sorted.length / 2)];
  if (low === undefined || high === undefined) throw new Error("A median needs at least one value.");
  return (low + high) / 2;
}
