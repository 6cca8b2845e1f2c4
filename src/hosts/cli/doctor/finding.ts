/** One result of `peermesh doctor`. Only `broken` fails the command. `mend`, a field of its JSON, is the fix. */
export type Finding = { level: "ok"; text: string; ms?: number } | Fault;
export type Fault = { level: "warning" | "broken"; text: string; mend: string; repair?: Repair };

/** What `--fix` does about a fault. Faults whose repairs have the same key share one run. */
export interface Repair {
  key: string;
  /** Says what it did. */
  run(): Promise<string>;
}

export const ok = (text: string): Finding => ({ level: "ok", text });
export const warning = (text: string, fix: string): Fault => ({ level: "warning", text, mend: fix });
export const broken = (text: string, fix: string): Fault => ({ level: "broken", text, mend: fix });
