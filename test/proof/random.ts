import { createHash } from "node:crypto";
import { InvalidArgumentError } from "commander";

/** Gives a whole number from 0 to `bound - 1`. */
export type Random = (bound: number) => number;

/** xorshift32. */
export function seeded(seed: number): Random {
  let state = createHash("sha256").update(String(seed)).digest().readInt32BE() || 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
}

/** Reads a seed or a number of kills from the command line. */
export function parseCount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}
