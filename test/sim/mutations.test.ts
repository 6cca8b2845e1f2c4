import assert from "node:assert/strict";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratch } from "../support/scratch.js";
import { readSummary, repo, simulation } from "./command.js";

const MUTATIONS = [
  {
    without: "the gap check",
    file: "src/mailbox/inbox.ts",
    text: "return mail.prev > getCursor(state, mail);",
    becomes: "return false;",
    harm: /^(lost|order):/,
  },
  {
    without: "the fsync before sending",
    file: "src/delivery/store.ts",
    text: "await this.journal.append(",
    becomes: "this.onDurable(batch.frames.splice(0)); await this.journal.append(",
    harm: /^(lost|untrue|twice|stuck):/,
  },
  {
    without: "the look before a repeat",
    file: "src/delivery/consumer.ts",
    text: "await transcript.has?.(rendered.key)",
    becomes: "false",
    harm: /^twice:/,
  },
  {
    without: "the sync of a drop folder's new name",
    file: "src/storage/atomic-file.ts",
    text: "if (sync) await disk.syncFolder(folder);",
    becomes: "",
    harm: /^(lost|untrue|stuck):/,
  },
  {
    without: "the rule that only mail in the answered request is seen",
    file: "src/sessions/request-mail.ts",
    text: ".filter((message) => read.has(this.toKey(message)))",
    becomes: "",
    harm: /^untrue: \S+ is not "seen"/,
  },
  {
    without: "the return of mail that a compaction removed",
    file: "src/sessions/request-mail.ts",
    text: "this.restored.set(rendered.key, rendered);",
    becomes: "held.add(rendered.key);",
    harm: /^untrue: \S+ is not "seen"/,
  },
  {
    without: "the wake at the end of a burst",
    file: "src/sessions/burst.ts",
    text: "this.gathering.stop();\n    this.onChange();",
    becomes: "this.gathering.stop();",
    harm: /^stuck: \S+ has not seen/,
  },
];

for (const { without, file, text, becomes, harm } of MUTATIONS) {
  test(`the simulation catches a product without ${without}`, async (t) => {
    const copy = scratch(t);
    for (const part of ["src", "test/sim", "package.json"])
      cpSync(join(repo, part), join(copy, part), { recursive: true });
    symlinkSync(join(repo, "node_modules"), join(copy, "node_modules"));
    const pieces = readFileSync(join(copy, file), "utf8").split(text);
    assert.equal(pieces.length, 2, `${file} must hold this exactly once: ${text}`);
    writeFileSync(join(copy, file), pieces.join(becomes));

    const [failure] = (await readSummary(["--seeds=5000", "--workers=1", "--max-failures=1"], copy)).failures;
    assert.ok(failure, "no seed noticed");
    t.diagnostic(`seed ${failure.seed}: ${failure.violation}`);
    assert.match(failure.violation, harm);
    const [mutant, real] = await Promise.all([copy, repo].map((root) => simulation([`--seed=${failure.seed}`], root)));
    assert.ok(mutant.failed && mutant.output.endsWith(`${failure.violation}\n`), "the replay fails in the same way");
    assert.equal(real.failed, false, "the real product passes that seed");
  });
}
