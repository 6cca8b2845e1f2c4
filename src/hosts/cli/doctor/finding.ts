/** One result of `peermesh doctor`. Only `broken` fails the command. */
export type Finding =
  { level: "ok"; text: string; ms?: number } | { level: "warning" | "broken"; text: string; mend: string };

export const ok = (text: string): Finding => ({ level: "ok", text });
export const warning = (text: string, mend: string): Finding => ({ level: "warning", text, mend });
export const broken = (text: string, mend: string): Finding => ({ level: "broken", text, mend });
