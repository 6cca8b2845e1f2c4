import assert from "node:assert/strict";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { toJsonSchema } from "../../support/json-schema.js";
import { put, skillHost } from "./skill-setup.js";

const CLEAN = `---
name: ship
description: "Use when: café ships"
level: 3
user-invocable: false
argument-hint: "[env]"
---

# Ship
Go.
`;

test("a skill reads the same however it was saved or typed", async (t) => {
  const { skills, load } = await skillHost(t);
  const forms = [
    CLEAN,
    `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`,
    Buffer.from(`\ufeff${CLEAN}`, "utf16le"),
    CLEAN.replaceAll('"', ""),
    CLEAN.replace(/^(---|description.*)$/gm, "\x1b[1;32m$1\x1b[0m"),
    CLEAN.replace("café", "\x1b[1mcafé\x1b[m"),
    CLEAN.replace('"Use when: café ships"', "\n  Use when: café ships"),
    CLEAN.replace('"Use when: café ships"', ">-\n  Use when:\n  café ships"),
    CLEAN.replace('"Use when: café ships"', "Use when: café\n  ships"),
    `\n${CLEAN.replace("level: 3", "Level:3").replaceAll("---", "--- ").replace("false", "No")}`,
  ];
  for (const form of forms) {
    const path = put(join(skills, "deploy/SKILL.md"), form);
    const metadata = { userInvocable: false, argumentHint: "[env]" };
    const skill = { name: "ship", description: "Use when: café ships", level: 3, metadata, path };
    assert.deepEqual(await load("deploy"), { ...skill, content: "# Ship\nGo." });
    assert.deepEqual(await load("Ship", { loadContent: false }), skill);
  }
});

test("a skill without frontmatter gets its folder's name and the defaults", async (t) => {
  const { skills, load } = await skillHost(t);
  const path = put(join(skills, "category/bare/SKILL.md"), "Text.");
  const metadata = { userInvocable: true, argumentHint: null };
  assert.deepEqual(await load("bare"), { name: "bare", description: "", level: 1, content: "Text.", metadata, path });
});

test("every place is searched, in order, from a subfolder too", async (t) => {
  const { root, directory, load } = await skillHost(t, { skills: { paths: ["~/mine"] } });
  const places =
    `project/sub/.opencode/skills project/.opencode/skills home/.config/opencode/skills home/.opencode/skills
    project/.opencode/skill project/.tinycode/skills home/.config/tinycode/skills project/.claude/skills
    project/.agents/skills home/.claude/skills home/mine`.split(/\s+/);
  put(join(root, ".opencode/skills/x/SKILL.md"), "Above the worktree.");
  const from = { directory: join(directory, "sub") };
  for (const path of places.map((place) => put(join(root, place, "x/SKILL.md"), place))) {
    assert.equal((await load("x", {}, from)).path, path);
    rmSync(path);
  }
  assert.match((await load("x", {}, from)).error, /no skill "x". None is installed/);
});

test("bad files and looping links hide no skill, and each fault is named", async (t) => {
  const { skills, load } = await skillHost(t);
  put(join(skills, "binary/SKILL.md"), Buffer.from([0x80, 0x81]));
  put(join(skills, "huge/SKILL.md"), "x".repeat(2 ** 20 + 1));
  put(join(skills, "open/SKILL.md"), "---\nname: open\n");
  mkdirSync(join(skills, "folder/SKILL.md"), { recursive: true });
  symlinkSync(skills, join(skills, "loop"));
  const path = put(join(skills, "z/SKILL.md"), CLEAN);
  assert.equal((await load("ship")).path, path);
  assert.match((await load("binary")).error, /binary\/SKILL.md cannot be read.*UTF-8/);
  assert.match((await load("huge")).error, /limit is 1048576/);
  assert.match((await load("open")).error, /never ends/);
  assert.match((await load("folder")).error, /not a plain file/);
  assert.match((await load("shop")).error, /nearest names: ship,.* 3 skill file/);
  put(path, CLEAN.replace("name: ship", "name: sailing"));
  assert.equal((await load("sailing")).path, path);
});

test("no name or link reads a file outside a skill, but a linked skill loads", async (t) => {
  const { root, skills, load } = await skillHost(t);
  const secret = put(join(root, "secret"), "hidden");
  put(join(skills, "../SKILL.md"), "hidden");
  for (const name of ["..", "../skills/..", root, "", "a\0"]) assert.match((await load(name)).error, /no skill name/);
  mkdirSync(join(skills, "leak"), { recursive: true });
  symlinkSync(secret, join(skills, "leak/SKILL.md"));
  assert.match((await load("leak")).error, /link out of its folder/);
  put(join(root, "kept/SKILL.md"), "Linked.");
  const path = put(join(root, "kept/scripts/sub/a.py"), "pass");
  symlinkSync(secret, join(root, "kept/scripts/b.py"));
  symlinkSync(join(root, "kept"), join(skills, "linked"));
  assert.deepEqual((await load("linked", { loadScripts: true })).scripts, [
    { name: "sub/a.py", path, content: "pass" },
  ]);
});

test("a long skill is cut to valid JSON that names its file", async (t) => {
  const { skills, load } = await skillHost(t);
  const path = put(join(skills, "long/SKILL.md"), "word ".repeat(32_000));
  const { truncated, content } = await load("long");
  assert.ok(truncated.includes(path));
  assert.ok(content.length > 40_000 && content.length < 48_000);
});

test("the two schemas take at most 1,100 bytes", async (t) => {
  const { hooks } = await skillHost(t);
  const schemas = ["loadSkill", "runSkillScript"].map((name) => {
    const { description, args } = hooks.tool[name];
    return { type: "function", function: { name, description, parameters: toJsonSchema(args, "output") } };
  });
  const bytes = Buffer.byteLength(JSON.stringify(schemas));
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes <= 1100, `${bytes} bytes`);
});
