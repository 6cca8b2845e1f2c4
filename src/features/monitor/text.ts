import { toOneLine } from "../../util/text.js";
import type { Logged } from "./traffic.js";

const padNumbers = (...numbers: number[]): string[] => numbers.map((number) => `${number}`.padStart(2, "0"));

/** Local time. */
export function formatClock(time: number): string {
  const date = new Date(time);
  return padNumbers(date.getHours(), date.getMinutes(), date.getSeconds()).join(":");
}

export function formatDate(time: number): string {
  const date = new Date(time);
  return padNumbers(date.getFullYear(), date.getMonth() + 1, date.getDate()).join("-");
}

export function formatRoute({ from, to }: Logged): string {
  return `${toOneLine(from.name)} → ${toOneLine(to.name)}`;
}
