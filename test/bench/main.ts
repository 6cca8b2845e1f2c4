/** `npm run bench [-- PART…]`. `--plot` also draws docs/internals/speed.svg. */
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { plot } from "./plot.js";
import type { Row } from "./row.js";
import { figure, isMet, targetText } from "./row-text.js";

const PARTS = [
  "hop",
  "wake",
  "listing",
  "start",
  "commands",
  "reservations",
  "landing",
  "conflicts",
  "crowd",
  "supervision",
];

const { values, positionals } = parseArgs({ allowPositionals: true, options: { plot: { type: "boolean" } } });
const unknown = positionals.find((part) => !PARTS.includes(part));
if (unknown) throw new Error(`there is no part "${unknown}". Choose among ${PARTS.join(", ")}.`);

const rows: Row[] = [];
console.log("| measure | peermesh | against | ratio | target |\n|---|---|---|---|---|");
for (const part of positionals.length > 0 ? positionals : PARTS) {
  for (const row of (await (await import(`./${part}.js`)).measure()) as Row[]) {
    const { measure, ours, base, baseline, unit } = row;
    const verdict = row.target ? `${targetText(row)}: ${isMet(row) ? "met" : "**missed**"}` : "";
    const cells = [
      measure,
      figure(ours, unit),
      `${baseline}, ${figure(base, unit)}`,
      (ours / base).toFixed(2),
      verdict,
    ];
    console.log(`| ${cells.join(" | ")} |`);
    rows.push(row);
  }
}
for (const { measure, note } of rows) if (note) console.log(`\n${measure}: ${note}`);
if (values.plot) writeFileSync(new URL("../../docs/internals/speed.svg", import.meta.url), plot(rows));
