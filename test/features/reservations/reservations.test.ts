import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { tryLock } from "../../../src/storage/lock/lock.js";
import { homeEnv, peermesh } from "../../support/cli.js";
import { toJsonSchema } from "../../support/json-schema.js";
import { scratch, until } from "../../support/scratch.js";
import { git, project, refused } from "../state/project.js";

const FILE = ".work/reservations.json";

async function team(t: TestContext, top?: string, name?: string) {
  const host = await project(t, top, name);
  const as = (sessionID: string) => ({
    files: (args: object) => host.call("reserve_files", args, { sessionID }),
    /** Goes through both hooks, as the host does. Gives the refusal, or the result. */
    async edit(filePath: string) {
      const input = { tool: "write", sessionID, args: { filePath } };
      const result = { output: "written" };
      try {
        await host.hooks["tool.execute.before"](input, input);
      } catch (error) {
        return `stopped: ${error.message}`;
      }
      await host.hooks["tool.execute.after"](input, result);
      return result.output;
    },
  });
  const stored = () => JSON.parse(host.read(FILE)).reservations;
  const expireIn = (ms: number) =>
    host.put(FILE, { reservations: stored().map((one) => ({ ...one, expiresAt: Date.now() + ms })) });
  return { ...host, as, stored, expireIn, ann: as("ses_ann"), bob: as("ses_bob") };
}

function repository(t: TestContext) {
  const top = scratch(t);
  git(top, "init", "--quiet", "project");
  git(join(top, "project"), "commit", "--quiet", "--allow-empty", "--message", "Start");
  return top;
}

test("the schema takes at most 600 bytes", async (t) => {
  const { description, args } = (await team(t)).hooks.tool.reserve_files;
  const parameters = toJsonSchema(args);
  assert.ok(Buffer.byteLength(JSON.stringify({ name: "reserve_files", description, parameters })) <= 600);
});

test("two reservations clash exactly when one path could fall under both", async (t) => {
  const { ann, bob } = await team(t);
  const cases: [string, string, boolean][] = [
    ["src/a.ts", "./src/x/../a.ts", true],
    ["src", "src/deep/a.ts", true],
    ["src", "src2/a.ts", false],
    ["src/", "**/*.md", true],
    [".", "a/*.ts", true],
    ["src/a.ts", "**/*.md", false],
    ["src/*.ts", "src/a*", true],
    ["src/*.ts", "src/*.md", false],
    ["src/*.ts", "src/deep/", false],
    ["src/**/*.ts", "*/deep/a.*", true],
    ["*.{ts,md}", "*.md", true],
    ["[a-c]*.ts", "d*.ts", false],
    ["[!a-c]*.ts", "d*.ts", true],
    ["app/[id]/page.ts", "app/*/page.ts", true],
    ["*/(auth)/+*.ts", "app/(auth)/+page.ts", true],
    ["**", ".env", true],
  ];
  for (const [a, b, clash] of cases) {
    for (const [first, second] of [
      [a, b],
      [b, a],
    ]) {
      assert.equal((await ann.files({ paths: [first] })).success, true, first);
      assert.equal((await bob.files({ paths: [second] })).success, !clash, `${first} and ${second}`);
      for (const who of [ann, bob]) await who.files({ action: "release" });
    }
  }
});

test("of sessions that race for a file one wins, and the others learn holder and reason and get nothing", async (t) => {
  const { as, stored } = await team(t);
  const results = await Promise.all(
    [1, 2, 3, 4].map((n) => as(`ses_${n}`).files({ paths: [`own${n}`, "a.ts"], reason: "tidying" })),
  );
  const winners = results.filter(({ success }) => success);
  assert.equal(winners.length, 1);
  for (const result of results.filter(({ success }) => !success))
    refused(result, new RegExp(`"${winners[0].reservations[0].holder}".*tidying`));
  assert.equal(stored().length, 2);
});

test("bad input is refused, and neither it nor a look creates state", async (t) => {
  const { ann, directory, top } = await team(t);
  symlinkSync(top, join(directory, "out"));
  for (const path of ["../x", join(top, "x"), "out/x", "../*.ts", "*/../../x"])
    refused(await ann.files({ paths: ["fine", path] }), /outside the project/);
  refused(await ann.files({}), /needs "paths"/);
  refused(await ann.files({ paths: [] }), /0 items/);
  refused(await ann.files({ paths: [""] }), /not a path/);
  refused(await ann.files({ paths: ["a"], minutes: 0 }), /"minutes" is 0/);
  refused(await ann.files({ paths: ["*a".repeat(20)] }), /simpler glob/);
  refused(await ann.files({ paths: ["{a,b}".repeat(20)] }), /simpler glob/);
  assert.deepEqual((await ann.files({ action: "list" })).reservations, []);
  assert.deepEqual((await ann.files({ action: "release" })).released, []);
  assert.equal(existsSync(join(directory, ".opencode")), false);
});

test("a reservation binds every spelling of a path until its holder releases it", async (t) => {
  const { ann, bob, directory, top } = await team(t);
  mkdirSync(join(directory, "src/deep"), { recursive: true });
  symlinkSync("src/deep", join(directory, "deep"));
  symlinkSync("src/new.ts", join(directory, "dangling"));
  symlinkSync(directory, join(top, "door"));
  symlinkSync("loop", join(directory, "loop"));
  await ann.files({ paths: ["src/**/*.ts"] });
  const spellings = ["src/a.ts", "x/../src//a.ts", "deep/new/a.ts", "deep/../a.ts", "dangling", `${top}/door/src/a.ts`];
  for (const path of spellings) assert.match(await bob.edit(path), /^stopped/, path);
  for (const path of ["src/a.md", "a.ts", "loop", "../src/a.ts"]) assert.equal(await bob.edit(path), "written", path);
  assert.equal(await ann.edit("src/b.ts"), "written");
  refused(await bob.files({ action: "release", paths: ["src/a.ts"] }), /alone can release/);
  refused(await ann.files({ action: "release", paths: ["src/a.ts"] }), /part of your reservation/);
  assert.deepEqual((await ann.files({ action: "release", paths: ["src"] })).released, ["src/**/*.ts"]);
  assert.equal(await bob.edit("src/a.ts"), "written");
});

test("the holder's edit renews a reservation, and an expired one binds nobody", async (t) => {
  const { ann, bob, stored, expireIn } = await team(t);
  await ann.files({ paths: ["src"] });
  expireIn(5 * 60_000);
  await ann.edit("src/a.ts");
  await until(() => stored()[0].expiresAt > Date.now() + 20 * 60_000, "the renewal");
  expireIn(-1);
  assert.equal(await bob.edit("src/b.ts"), "written");
  assert.equal((await bob.files({ paths: ["src"] })).success, true);
});

test("in another worktree the same file brings a warning, but reaching into the holder's is stopped", async (t) => {
  const top = repository(t);
  git(join(top, "project"), "worktree", "add", "--quiet", "trees/second");
  const [main, second] = [await team(t, top), await team(t, top, "project/trees/second")];
  await main.ann.files({ paths: ["."] });
  assert.match(await second.bob.edit("a.ts"), /^written\n\nWarning: a.ts is reserved by .* in another worktree/);
  assert.match(await second.bob.edit("../../a.ts"), /^stopped/);
  assert.match((await second.bob.files({ paths: ["a.ts"] })).warnings[0], /another worktree/);
  assert.doesNotMatch(git(main.directory, "status", "--porcelain", "-uall"), /reservations/);
});

test("a held lock does not switch the check off, and a damaged file stops no edit", async (t) => {
  const { ann, bob, put, stateFile } = await team(t);
  await ann.files({ paths: ["a.ts"] });
  const lock = await tryLock(stateFile(".work/lock"));
  assert.match(await bob.edit("a.ts"), /^stopped/);
  await lock.release();
  put(FILE, "{");
  assert.equal(await bob.edit("a.ts"), "written");
  refused(await ann.files({ paths: ["b.ts"] }), /reservations.json is not valid JSON/);
});

test("only a live peer's edit of the last ten minutes is told", async (t) => {
  const { ann, bob, as, storageDir } = await team(t);
  await ann.files({ action: "list" });
  await as("ses_never_joined").edit("a.ts");
  assert.equal(await ann.edit("a.ts"), "written");
  assert.equal(await ann.edit("a.ts"), "written");
  assert.match(await bob.edit("a.ts"), /your peer ".+" edited a.ts/);
  const page = join(storageDir, "edits", readdirSync(join(storageDir, "edits"))[0]);
  const aged = JSON.parse(readFileSync(page, "utf8")).map((edit) => ({ ...edit, at: edit.at - 10 * 60_000 }));
  writeFileSync(page, JSON.stringify(aged));
  assert.equal(await bob.edit("a.ts"), "written");
});

test("the guard fails anyone but the holder who moves a reserved file away", async (t) => {
  const { ann, directory, top } = await team(t, repository(t));
  writeFileSync(join(directory, "ä b.ts"), "text\n");
  git(directory, "add", ".");
  git(directory, "commit", "--quiet", "--message", "Add");
  await ann.files({ paths: ["ä b.ts"] });
  const guard = (env = {}, cwd = directory) => peermesh({ ...homeEnv(top), ...env }, ["guard"], { cwd });
  assert.equal((await guard()).code, 0);
  git(directory, "mv", "ä b.ts", "c.ts");
  const { code, stderr } = await guard();
  assert.equal(code, 1);
  assert.match(stderr, /ä b.ts is reserved by/);
  assert.equal((await guard({ PEERMESH_SESSION: "ses_ann" })).code, 0);
  assert.match((await guard({}, top)).stderr, /not in a git repository/);
});
