import assert from "node:assert/strict";
import fs from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, until } from "../support/scratch.js";
import { standIn } from "../support/tools.js";

test("a listing opens no entry that is unchanged, and shows each change at once, even of the same size", async (t) => {
  const directory = scratch(t);
  const storageDir = join(directory, "mesh");
  const host = await standIn({ directory, options: { storageDir } });
  try {
    const [, me] = /^You are .* \(id (.+)\)/m.exec(await host.text("list_agents"));
    const own = JSON.parse(await readFile(join(storageDir, "registry", `${me}.json`), "utf8"));
    const id = `${me.slice(0, -6)}abcdef`;
    const file = join(storageDir, "registry", `${id}.json`);
    const rename = (name: string) => writeFile(file, `${JSON.stringify({ ...own, id, name })}\n`);
    const open = t.mock.method(fs, "open");
    syncBuiltinESMExports();
    const list = async () => {
      open.mock.resetCalls();
      const text = await host.text("list_agents");
      return { text, wasOpened: open.mock.calls.some((call) => call.arguments[0] === file) };
    };

    await rename("name-a");
    assert.ok((await list()).wasOpened);
    await until(async () => !(await list()).wasOpened, "a listing that does not open the entry");
    assert.match((await list()).text, /"name-a"/);
    for (const name of ["name-b", "name-c", "name-d"]) {
      await rename(name);
      assert.match((await list()).text, RegExp(`"${name}"`));
    }
  } finally {
    t.mock.restoreAll();
    syncBuiltinESMExports();
    await host.close();
  }
});
