import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { runProcess } from "../../../src/util/process/run.js";
import { ROOT } from "../../support/cli.js";
import { scratch, until } from "../../support/scratch.js";
import { put, skillHost } from "./skill-setup.js";

const SHOW = `const stdin = require("fs").readFileSync(0, "utf8");
console.log(JSON.stringify({ argv: process.argv.slice(2), env: process.env, cwd: process.cwd(), stdin }));`;
const STUBBORN = "trap '' TERM; echo started; sleep 300 & echo $! > child; wait";

async function setUp(t, scripts: Record<string, string>) {
  const host = await skillHost(t);
  put(join(host.skills, "s/SKILL.md"), "A skill.");
  const folder = join(host.skills, "s/scripts");
  for (const [name, text] of Object.entries(scripts)) put(join(folder, name), text);
  const run = (scriptPath: string, more = {}, context = {}) =>
    host.call("runSkillScript", { skillName: "s", scriptPath, ...more }, context);
  return { ...host, folder, run };
}

const childIn = (folder: string) =>
  existsSync(join(folder, "child")) && readFileSync(join(folder, "child"), "utf8").trim();
const ended = (pid) => /^(Z.*)?$/.test(spawnSync("ps", ["-o", "stat=", "-p", pid]).stdout.toString().trim());

test("a script gets its flags as they are, in the project, with no stdin and no secret", async (t) => {
  const { run, directory, home } = await setUp(t, { "show.cjs": SHOW });
  process.env.SOME_API_KEY = "secret";
  const text = "$(touch x); 'a' \"b\"\n`c` *";
  const args = { mode: "global", force: true, off: false, tag: ["a", "b"], n: 0, text };
  for (const given of [args, JSON.stringify(args)]) {
    const seen = JSON.parse((await run("show.cjs", { args: given, env: { COUNT: 2 } })).stdout);
    assert.deepEqual(seen.argv, [..."--mode global --force --tag a --tag b --n 0 --text".split(" "), text]);
    assert.deepEqual([seen.cwd, seen.stdin], [directory, ""]);
    assert.deepEqual([seen.env.SOME_API_KEY, seen.env.COUNT, seen.env.HOME], [undefined, "2", home]);
  }
});

test("the shebang chooses the interpreter, else the extension", async (t) => {
  const { run, folder } = await setUp(t, {
    "sub/tool": "#!/usr/bin/env -S node --no-warnings\r\nconsole.log('hi')\r\n",
    "wrong.py": "#!/bin/sh\necho hi",
    "fail.SH": "echo hi; echo bad >&2; exit 3",
    "lost.sh": "#!/usr/bin/env no-such-program",
    plain: "echo hi",
  });
  for (const path of ["sub/tool", "scripts/wrong.py", join(folder, "wrong.py")])
    assert.equal((await run(path)).stdout, "hi\n");
  const { duration, ...failed } = await run("fail.SH");
  assert.deepEqual(failed, { success: false, stdout: "hi\n", stderr: "bad\n", exitCode: 3 });
  assert.equal(typeof duration, "number");
  assert.match((await run("lost.sh")).error, /"no-such-program" cannot start: it is not installed/);
  assert.match((await run("plain")).error, /"#!" line/);
  assert.match((await run("plane")).error, /nearest names: plain/);
});

test("no path, link, variable or refusal lets anything run", async (t) => {
  const { run, root, skills, folder, directory } = await setUp(t, { "ok.sh": "touch ran" });
  const outside = put(join(root, "out/out.sh"), "touch ran");
  put(`${folder}-old/a.sh`, "touch ran");
  symlinkSync(outside, join(folder, "link.sh"));
  for (const path of [outside, "link.sh", "../scripts-old/a.sh", "../SKILL.md"])
    assert.match((await run(path)).error, /leads out of/);
  put(join(skills, "t/SKILL.md"), "Its scripts folder is a link.");
  symlinkSync(join(root, "out"), join(skills, "t/scripts"));
  assert.match((await run("out.sh", { skillName: "t" })).error, /leads out of/);
  for (const name of ["LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "BASH_ENV", "NODE_OPTIONS", "PYTHONPATH", "PATH"])
    assert.match((await run("ok.sh", { env: { [name]: "x" } })).error, /may not set/);
  assert.match((await run("ok.sh", { env: { "A=B": "x" } })).error, /no variable name/);
  assert.match((await run("ok.sh", { args: { "a b": 1 } })).error, /no option name/);
  assert.match((await run("ok.sh", {}, { abort: AbortSignal.abort() })).error, /nothing ran/);
  const ask = ({ permission, patterns }) => Promise.reject(new Error(`${permission}: ${patterns}`));
  const { error } = await run("ok.sh", { args: { a: "it's; x" }, env: { B: "1" } }, { ask });
  assert.equal(error, `bash: bash ${folder}/ok.sh --a 'it'\\''s; x' # env {"B":"1"}`);
  assert.equal(existsSync(join(directory, "ran")), false);
});

test("long output keeps its start and end, splits no character and says that it was cut", async (t) => {
  const { run } = await setUp(t, { "long.cjs": `process.stdout.write("ab" + "€".repeat(1e6) + "yz")` });
  assert.match((await run("long.cjs")).stdout, /^ab€+\n\[… cut: the output had 3000004 bytes.*\]\n€+yz$/);
});

test("an abort ends the script's children too, even those that ignore SIGTERM", async (t) => {
  const { run, directory } = await setUp(t, { "wait.sh": STUBBORN });
  const controller = new AbortController();
  const shown = [];
  const running = run("wait.sh", {}, { abort: controller.signal, progress: (text) => shown.push(text) });
  const pid = await until(() => childIn(directory), "the child to start");
  controller.abort();
  assert.match((await running).error, /aborted/);
  assert.deepEqual(shown, ["Running wait.sh"]);
  await until(() => ended(pid), "the child to end");
});

test("a time-out ends the group and keeps the output so far", async (t) => {
  const cwd = scratch(t);
  const limits = { timeoutMs: 60_001, maxOutputBytes: 100, signal: new AbortController().signal };
  const timers = t.mock.method(globalThis, "setTimeout").mock;
  const running = runProcess(["sh", "-c", STUBBORN], { cwd, env: { PATH: process.env.PATH }, ...limits });
  // The test says when the time is up, because a slow machine may take any time to start the script.
  const findTimer = () => timers.calls.find((call) => call.arguments[1] === limits.timeoutMs);
  const [timeIsUp] = (await until(() => childIn(cwd) && findTimer(), "the child to start")).arguments;
  timeIsUp();
  const result = await running;
  assert.deepEqual([result.stopped, result.stdout, result.exitCode], ["timeout", "started\n", 137]);
  await until(() => ended(childIn(cwd)), "the child to end");
});

test("a child that keeps the output open does not hold up the result", async (t) => {
  const { run } = await setUp(t, { "start.sh": "sleep 300 & echo $!" });
  const { success, stdout } = await run("start.sh");
  process.kill(Number(/^\d+/.exec(stdout)[0]));
  assert.equal(success, true);
});

test("the example skill lists a project's notes", async (t) => {
  const { call, home, directory } = await skillHost(t);
  cpSync(join(ROOT, "examples/skills"), join(home, ".config/opencode/skills"), { recursive: true });
  execFileSync("git", ["init", "--quiet"], { cwd: directory });
  put(join(directory, "a.js"), "// TODO: one\n// HACK: two\n");
  const run = async (args = {}) =>
    (await call("runSkillScript", { skillName: "todo-report", scriptPath: "report.mjs", args })).stdout;
  assert.equal(await run(), "a.js:1:// TODO: one\n");
  assert.equal(await run({ tag: ["HACK"] }), "a.js:2:// HACK: two\n");
  assert.equal(await run({ tag: "XXX" }), "No notes found.\n");
});

test("a shell script that its shell would misread is refused before it runs", async (t) => {
  const text = "#!/bin/sh\nmkdir out\n";
  const { run, folder, directory } = await setUp(t, { crlf: text.replaceAll("\n", "\r\n"), bom: `\ufeff${text}` });
  put(join(folder, "wide.sh"), Buffer.from(`\ufeff${text}`, "utf16le"));
  for (const name of ["crlf", "bom", "wide.sh"]) assert.match((await run(name)).error, /UTF-8 with LF line ends/);
  assert.equal(existsSync(join(directory, "out")) || existsSync(join(directory, "out\r")), false);
});

test("blank args and env count as left out, and a command line gets an example", async (t) => {
  const { run } = await setUp(t, { "count.sh": 'echo "$#$A"' });
  for (const more of [{ args: [], env: "" }, { args: "", env: [] }, { env: { A: null } }])
    assert.equal((await run("count.sh", more)).stdout, "0\n");
  assert.match((await run("count.sh", { args: "--a b" })).error, /such as \{"out"/);
});

test("a daemon that a script starts outlives it, even when the script is ended", async (t) => {
  const daemon = `perl -MPOSIX -e 'fork and exit; setsid; open F, ">child"; print F $$; close F; exec "sleep", 100'`;
  const { run, directory } = await setUp(t, { "serve.sh": `${daemon} >/dev/null 2>&1; sleep 100` });
  const stopping = new AbortController();
  const result = run("serve.sh", {}, { abort: stopping.signal });
  await until(() => childIn(directory), "the daemon to start");
  stopping.abort();
  assert.match((await result).error, /aborted/);
  assert.equal(ended(childIn(directory)), false);
  process.kill(Number(childIn(directory)));
});
