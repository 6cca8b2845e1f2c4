import { toOneLine } from "../../util/text.js";
import type { Logged } from "./traffic.js";

const twoDigits = (...numbers: number[]): string[] => numbers.map((number) => `${number}`.padStart(2, "0"));

/** Local time. */
export function clockText(time: number): string {
  const date = new Date(time);
  return twoDigits(date.getHours(), date.getMinutes(), date.getSeconds()).join(":");
}

export function dateText(time: number): string {
  const date = new Date(time);
  return twoDigits(date.getFullYear(), date.getMonth() + 1, date.getDate()).join("-");
}

export function statusWord({ receipt, final, seen }: Logged): string {
  return seen ? "seen" : (final ?? (receipt === "held" ? "held" : "queued"));
}

export function routeText({ from, to }: Logged): string {
  return `${toOneLine(from.name)} → ${toOneLine(to.name)}`;
}
