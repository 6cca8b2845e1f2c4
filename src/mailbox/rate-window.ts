/** Messages per second of the last minute, as `[second, count]`. Its size does not grow with the rate. */
export type RateWindow = [number, number][];

const SPAN_SECONDS = 60;

/** Seconds on either side count, so a clock that is set back blocks nobody for longer than a minute. */
function isNear(second: number, at: number): boolean {
  return Math.abs(Math.floor(at / 1000) - second) < SPAN_SECONDS;
}

export function countAt(window: RateWindow, at: number): number {
  let total = 0;
  for (const [second, count] of window) if (isNear(second, at)) total += count;
  return total;
}

export function addToWindow(window: RateWindow, at: number): RateWindow {
  const second = Math.floor(at / 1000);
  const last = window.at(-1);
  if (last?.[0] !== second) return [...window.filter(([earlier]) => isNear(earlier, at)), [second, 1]];
  last[1] += 1;
  return window;
}
