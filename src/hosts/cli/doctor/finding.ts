/** One result of `peermesh doctor`. Only `broken` fails the command. `mend`, a field of its JSON, is the fix. */
export type Finding =
  { level: "ok"; text: string; ms?: number } | { level: "warning" | "broken"; text: string; mend: string };

export const ok = (text: string): Finding => ({ level: "ok", text });
export const warning = (text: string, fix: string): Finding => ({ level: "warning", text, mend: fix });
export const broken = (text: string, fix: string): Finding => ({ level: "broken", text, mend: fix });
