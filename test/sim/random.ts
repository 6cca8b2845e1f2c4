/** The only source of chance in a run, so that a seed replays. */
export class Random {
  constructor(private state: number) {
    this.state = Math.floor(this.fraction() * 2 ** 32);
  }

  /** From 0 up to, and without, 1: a counter put through an integer hash. */
  fraction(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  below(limit: number): number {
    return Math.floor(this.fraction() * limit);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  /** Each order of magnitude between the two is as likely as another. */
  spread(low: number, high: number): number {
    return low * (high / low) ** this.fraction();
  }

  shuffled<T>(items: Iterable<T>): T[] {
    const result: T[] = [];
    for (const item of items) result.splice(this.below(result.length + 1), 0, item);
    return result;
  }
}
