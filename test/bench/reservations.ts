/** What our hooks add to one edit: the check before it and the notes after it. */
import assert from "node:assert/strict";
import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import { git } from "../features/state/project.js";
import { standIn } from "../support/tools.js";
import { median, type Row } from "./row.js";

const HOLDERS = 10;
const EACH = 100;
const EDITS = 200;

export async function measure(): Promise<Row[]> {
  const top = await realpath(await mkdtemp("/tmp/pm-"));
  const open = async (name: string) => {
    const directory = join(top, name);
    await mkdir(join(directory, "src"), { recursive: true });
    git(directory, "init", "--quiet");
    const host = await standIn({ directory, options: { storageDir: join(top, "mesh") } });
    return { ...host, check: [] as number[], whole: [] as number[] };
  };
  const [none, many] = [await open("none"), await open("many")];
  const edit = async ({ hooks, check, whole }: typeof none, filePath: string) => {
    const input = { tool: "write", sessionID: "ses_editor", args: { filePath } };
    const start = performance.now();
    await hooks["tool.execute.before"](input, input);
    check.push(performance.now() - start);
    await hooks["tool.execute.after"](input, { output: "" });
    whole.push(performance.now() - start);
  };
  try {
    for (let holder = 0; holder < HOLDERS; holder++) {
      const paths = Array.from({ length: EACH }, (_, n) =>
        n % 2 ? `src/${holder}-${n}.ts` : `src/**/${holder}-${n}-*.ts`,
      );
      assert.equal((await many.call("reserve_files", { paths }, { sessionID: `ses_${holder}` })).success, true);
    }
    await assert.rejects(edit(many, "src/9-99.ts"), /is reserved/);
    for (let n = 0; n < EDITS; n++) for (const side of [none, many]) await edit(side, `src/free${n % 20}.ts`);
    const row = (measure: string, part: "check" | "whole"): Row => ({
      measure: `${measure}, 1,000 reservations`,
      ours: median(many[part]),
      base: median(none[part]),
      baseline: "no reservations",
      unit: "ms",
    });
    return [row("check before an edit", "check"), row("all that is added to an edit", "whole")];
  } finally {
    await Promise.all([none.close(), many.close()]);
    await rm(top, { recursive: true, force: true });
  }
}
