/** One result of `peermesh doctor`. Only `broken` fails the command. `mend`, a field of its JSON, is the fix. */
export type Finding = { level: "ok"; text: string; ms?: number } | Fault;
export type Fault = { level: "warning" | "broken"; text: string; mend: string };

export const ok = (text: string): Finding => ({ level: "ok", text });
export const warning = (text: string, fix: string): Fault => ({ level: "warning", text, mend: fix });
export const broken = (text: string, fix: string): Fault => ({ level: "broken", text, mend: fix });
