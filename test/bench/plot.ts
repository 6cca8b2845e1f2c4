import type { Row } from "./row.js";
import { figure } from "./row-text.js";

const [WIDTH, BARS_AT, BAR_WIDTH, STEP] = [820, 300, 260, 46];

const xml = (text: string) => text.replace(/[&<]/g, (character) => `&#${character.charCodeAt(0)};`);

function pairOfBars(row: Row, at: number) {
  const y = 16 + at * STEP;
  const bar = (value: number, label: string, colour: string, top: number) => {
    const width = Math.round((value / Math.max(row.ours, row.base)) * BAR_WIDTH);
    return (
      `<rect x="${BARS_AT}" y="${top}" width="${width}" height="15" fill="${colour}"/>` +
      `<text x="${BARS_AT + width + 6}" y="${top + 12}">${figure(value, row.unit)} ${xml(label)}</text>`
    );
  };
  const better = row.unit === "/s" ? "more" : "less";
  return [
    `<text x="12" y="${y + 12}" font-weight="bold">${xml(row.measure)}</text>`,
    `<text x="12" y="${y + 29}" fill="#666">${better} is better</text>`,
    bar(row.ours, "peermesh", "#2a6fdb", y),
    bar(row.base, row.baseline, "#aab", y + 17),
  ].join("\n");
}

/** Each row as two bars on a scale of its own. */
export function plot(rows: Row[]) {
  const size = `width="${WIDTH}" height="${20 + rows.length * STEP}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12">`,
    `<title>peermesh beside its baselines</title><rect ${size} fill="#fff"/>`,
    ...rows.map(pairOfBars),
    "</svg>\n",
  ].join("\n");
}
