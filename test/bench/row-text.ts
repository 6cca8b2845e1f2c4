import type { Row } from "./row.js";

export function figure(value: number, unit: string) {
  return `${value.toLocaleString("en-US", { maximumSignificantDigits: 3 })}${unit === "/s" ? "" : ` ${unit}`}`;
}

export function isMet({ ours, base, target }: Row) {
  return !target || ("atMost" in target ? ours / base <= target.atMost : ours / base >= target.atLeast);
}

export function targetText({ target }: Row) {
  if (!target) return "";
  return "atMost" in target ? `≤ ${target.atMost}` : `≥ ${Number(target.atLeast.toFixed(2))}`;
}
