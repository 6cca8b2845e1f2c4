import { SimClock } from "./clock.js";
import { Random } from "./random.js";

export type Counts = Record<string, number>;

const RATES = {
  diskFails: [0, 0, 0.01, 0.06],
  diskLags: [0, 0.02],
  frameLost: [0, 0.05, 0.3],
  frameDoubled: [0, 0.05, 0.3],
  frameLags: [0, 0.1, 0.4],
  lineFails: [0, 0.03, 0.3],
  hostFails: [0, 0.03, 0.2],
};

type Fault = keyof typeof RATES | "contextFull";

/** What all parts of one run share: chance, time, the rates of faults, and the record of what happened. */
export class Stage {
  readonly random: Random;
  readonly clock = new SimClock();
  readonly counts: Counts = {};
  violation: string | undefined;
  /** In the other seeds no model runs, so delivered mail stays unseen. */
  readonly hasModels: boolean;
  /** Once set, no more faults are made. */
  calm = false;
  private readonly rates: Counts = {};

  /** Each seed leaves some faults out, so that the frequent ones do not mask the others. */
  constructor(
    seed: number,
    private readonly print?: (line: string) => void,
  ) {
    this.random = new Random(seed);
    for (const [fault, rates] of Object.entries(RATES)) this.rates[fault] = this.random.pick(rates);
    this.hasModels = seed % 4 !== 1;
    if (this.hasModels) this.rates.contextFull = this.random.pick([0.1, 0.5]);
  }

  strikes(fault: Fault): boolean {
    return !this.calm && this.random.chance(this.rates[fault] ?? 0);
  }

  trace(line: () => string): void {
    this.print?.(`${this.clock.elapsed.toFixed(2).padStart(10)} ${line()}`);
  }

  count(what: string, who = ""): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    this.trace(() => `${who} [${what}]`.trim());
  }

  violate(what: string): void {
    this.violation ??= what;
    this.trace(() => `VIOLATION ${what}`);
  }
}
