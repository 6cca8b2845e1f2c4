import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { unlinkedFiles } from "../../support/inspect.js";
import { mcp } from "../../support/mcp.js";
import { scratch, until } from "../../support/scratch.js";
import { allEnded, awaitFile, FAMILY, isAlive, pidsIn, WITH_PYTHON } from "./setup.js";

const LONG = { timeout: 50 };

async function setUp(t: TestContext, more = {}, toolsets = "jobs,mesh") {
  const home = scratch(t);
  const env = { PATH: process.env.PATH, HOME: home, PEERMESH_DIR: join(home, "mesh"), ...more };
  return { ...(await mcp(t, env, { args: ["--toolsets", toolsets] })), at: (name: string) => join(home, name) };
}

test("Run passes arguments as they are, and gives the exit code and both streams", async (t) => {
  const { json, at } = await setUp(t, {}, "jobs");
  mkdirSync(at("sub"));
  const args = ["-c", 'echo "$1"; basename "$PWD" >&2; exit 127', "sh", "$HOME; *"];
  const { status, exit_code, output } = await json("Run", { command: "sh", args, cwd: "sub", ...LONG });
  assert.deepEqual([status, exit_code, output.split("\n").sort()], ["exited", 127, ["", "$HOME; *", "sub"]]);
  assert.equal((await json("Bash", { cmd: "kill -9 $$", ...LONG })).exit_code, 137);
});

test("bad input names its cause, and starts and overwrites nothing", async (t) => {
  const { json, at } = await setUp(t);
  writeFileSync(at("kept"), "precious");
  const touch = { cmd: "touch mark" };
  for (const [tool, args, error] of [
    ["Run", { command: "no-such-program", output_path: "kept" }, /"no-such-program" cannot start: it is not installed/],
    ["Run", { command: "./kept" }, /not an executable file/],
    ["Run", { command: "touch mark" }, /Put its arguments in "args"/],
    ["Run", { command: "touch", args: ["mark"], cwd: "nowhere" }, /is not a folder/],
    ["Run", { command: "touch", args: ["mark"], output_path: "." }, /cannot be written/],
    ["Run", { command: "touch", args: ["a\0b"] }, /NUL/],
    ["Bash", {}, /give a command/],
    ["Bash", { ...touch, timeout: 5000 }, /in seconds, from 3 to 180/],
    ["Bash", { ...touch, wait_for_pattern: "(a" }, /"\(a" is not a usable regular expression/],
    ["Bash", { ...touch, wait_for_pattern: "(a|bc){900}x{900}" }, /repeats too much/],
    ["Bash", { ...touch, wait_for_pattern: "a".repeat(257) }, /has 257 characters\. Shorten it to 256/],
    ["Bash", { ...touch, task_id: "job_x" }, /no job "job_x"/],
    ["Python", { code: " " }, /empty/],
    ["job_output", { action: "kill" }, /name the job/],
  ] as const)
    assert.match((await json(tool, args)).error, error);
  assert.deepEqual(await json("job_output"), { jobs: [] });
  assert.deepEqual([existsSync(at("mark")), readFileSync(at("kept"), "utf8")], [false, "precious"]);
});

test("a pattern may have the full 256 characters that the error names", async (t) => {
  const { json } = await setUp(t);
  const line = "a".repeat(256);
  assert.equal((await json("Bash", { cmd: `echo ${line}`, wait_for_pattern: line, ...LONG })).wait_matched, true);
});

test(
  "split characters and escapes, and binary output, stay readable, and a file gets the exact bytes",
  WITH_PYTHON,
  async (t) => {
    const { json, call, at } = await setUp(t);
    const code = String.raw`
import os, time
for fd, part in [(1, b"\xe2\x82"), (2, b"!"), (1, b"\xac \x1b[3"), (1, b"1mred\x1b[0m\x1b]0;title\x07\r\n\x00\xff\xe2")]:
    os.write(fd, part); time.sleep(0.1)`;
    const { output } = await json("Python", { code, ...LONG });
    assert.equal(output.replace("!", ""), "€ red\n␀��");

    const binary = "import sys; sys.stdout.buffer.write(bytes(range(256)) * 2000)";
    const text = await call("Python", { code: binary, output_path: "out/live", ...LONG });
    assert.ok(Buffer.byteLength(text) < 48_000);
    assert.match(JSON.parse(text).output, /^␀␁.*bytes left out/s);
    await json("job_output", { task_id: JSON.parse(text).task_id, output_path: "out/later" });
    const bytes = Buffer.from(Array.from({ length: 512_000 }, (_, n) => n % 256));
    for (const name of ["out/live", "out/later"]) assert.ok(readFileSync(at(name)).equals(bytes), name);

    const cut = await json("Python", { code: 'print("€" * 99999)', ...LONG });
    assert.match(cut.output, /^€+\n\[… \d+ bytes left out.*\]\n€+\n$/);
  },
);

test("a pattern matches across reads and escapes, by line and letter case, and never hangs", async (t) => {
  const { json } = await setUp(t);
  const { task_id } = await json("Bash", { interactive: true });
  const typed = (cmd: string, wait_for_pattern: string, timeout = 50) =>
    json("Bash", { task_id, cmd, wait_for_pattern, timeout });
  const split = await typed(String.raw`printf 'a\nREA'; sleep 0.3; printf '\e[1mDY> '`, "^READY> $");
  assert.deepEqual([split.wait_matched, split.output], [true, "a\nREADY> "]);
  assert.equal((await typed("seq 200000", "^100000\\n100001$")).wait_matched, true);
  const nested = await typed("printf 'a%.0s' {1..5000}; echo '!' DONE", "(a+)+[bc]|done", 3);
  assert.deepEqual([nested.wait_matched, nested.status], [false, "running"]);
});

test("a pattern that cannot keep up says so, and the call still returns", async (t) => {
  const { json } = await setUp(t);
  const cmd = "head -c 20000000 /dev/urandom | base64 -w0 | tr -c 'a-z' 0";
  const { wait_matched, note } = await json("Bash", { cmd, wait_for_pattern: "[a-z].{900}[^a-z0]$", timeout: 3 });
  assert.equal(wait_matched, false);
  assert.match(note, /too slow for this much output/);
});

test("an interactive shell outlives a syntax error and adds nothing to the output", async (t) => {
  const { json } = await setUp(t);
  const first = await json("Bash", { interactive: true, cmd: "x='a!b'; echo one", wait_for_pattern: "one\n", ...LONG });
  assert.equal(first.output, "one\n");
  const { task_id } = first;
  await json("Bash", { task_id, cmd: "fi", wait_for_pattern: "syntax error.*\n", ...LONG });
  const loop = 'for n in 1 2; do\necho "$x!$n"\ndone';
  assert.equal((await json("Bash", { task_id, cmd: loop, wait_for_pattern: "2\n", ...LONG })).output, "a!b!1\na!b!2\n");
  assert.match((await json("Run", { task_id, command: "exit" })).error, /started by Bash/);
  assert.equal((await json("Bash", { task_id, cmd: "exit 4", wait_for_pattern: "never", ...LONG })).exit_code, 4);
  assert.match((await json("Bash", { task_id, cmd: "true" })).error, /has ended with code 4/);
});

test("the spool keeps the latest 64 MiB in a file with no name", async (t) => {
  const { json, at, pid } = await setUp(t);
  const { task_id, output } = await json("Run", { command: "seq", args: ["10000000"], ...LONG });
  assert.match(output, /\n10000000\n$/);
  const { exported_bytes, note } = await json("job_output", { task_id, output_path: "all" });
  assert.deepEqual([exported_bytes, note], [2 ** 26, `The first ${78_888_897 - 2 ** 26} bytes are no longer kept.`]);
  const check = await json("Bash", { cmd: `seq 10000000 | tail -c ${2 ** 26} | cmp - all`, ...LONG });
  assert.deepEqual([check.exit_code, check.output], [0, ""]);
  assert.match(unlinkedFiles(pid).join("\n"), /spool-\w+/);
  assert.doesNotMatch(readdirSync(at("mesh")).join(), /spool/);
});

test("Python takes code of any length, is unbuffered, and runs 8 at once", WITH_PYTHON, async (t) => {
  const { json, call } = await setUp(t);
  assert.equal((await json("Python", { code: `print(len("${"é".repeat(500_000)}"))`, ...LONG })).output, "500000\n");
  const sleeper = { code: 'import time; print("up"); time.sleep(300)', timeout: 3 };
  const results = await Promise.all(Array.from({ length: 9 }, () => json("Python", sleeper)));
  assert.deepEqual(
    results.flatMap(({ error }) => error?.slice(0, 25) ?? []),
    ["8 Python jobs already run"],
  );
  const { task_id, output } = results.find(({ status }) => status === "running");
  if (output === "") assert.ok((await json("job_output", { task_id, wait_for_pattern: "up", ...LONG })).wait_matched);
  assert.equal((await json("job_output", { task_id, action: "kill" })).status, "killed");
  assert.match(await call("Python", { code: "print(6 * 7)", ...LONG }), /"42\\n"/);
});

test("only an end that no call has returned comes as a message", async (t) => {
  const { json, call, at } = await setUp(t);
  const start = (script: string) => json("Run", { command: "sh", args: ["-c", script], run_in_background: true });
  await json("Bash", { cmd: "true", ...LONG });
  await json("job_output", { task_id: (await start("sleep 300")).task_id, action: "kill" });
  const awaited = await start("read line; echo $line");
  const answer = await json("Run", { task_id: awaited.task_id, command: "hi", wait_for_pattern: "never", ...LONG });
  assert.deepEqual([answer.status, answer.output], ["exited", "hi\n"]);
  const { task_id } = await start(`${awaitFile("go")}; seq 100; exit 3`);
  writeFileSync(at("go"), "");
  const mail = await until(async () => /.*JOB REPORT.*/s.exec(await call("read_messages"))?.[0], "the job's message");
  assert.deepEqual(mail.match(/Job job_\w+/g), [`Job ${task_id}`]);
  assert.match(mail, /exited with code 3\. Its last lines:\n81\n.*\n100\n/s);
});

for (const how of ["closes", "is killed"]) {
  test(`a server that ${how} leaves no job, and no child of a finished one`, async (t) => {
    const { json, close, pid } = await setUp(t);
    const running = await json("Bash", { cmd: FAMILY, interactive: true, wait_for_pattern: "pids.*\n", ...LONG });
    const finished = await json("Bash", { cmd: 'sleep 300 & echo "pids $!."', ...LONG });
    const pids = [...pidsIn(running.output), ...pidsIn(finished.output)];
    assert.deepEqual([finished.status, pids.every(isAlive)], ["exited", true]);
    if (how === "closes") await close();
    else process.kill(pid, "SIGKILL");
    await allEnded(pids);
  });
}

test("pwsh is offered only where it is on PATH", async (t) => {
  const folder = scratch(t);
  const names = async () => (await setUp(t, { PATH: folder })).tools.map(({ name }) => name);
  assert.ok(!(await names()).includes("pwsh"));
  writeFileSync(join(folder, "pwsh"), "", { mode: 0o755 });
  assert.ok((await names()).includes("pwsh"));
});

test("output_path also gets what a child writes after the program's end", async (t) => {
  const { json, at } = await setUp(t);
  await json("Run", {
    command: "sh",
    args: ["-c", `(${awaitFile("go")}; echo late) & echo early`],
    output_path: "out",
    ...LONG,
  });
  writeFileSync(at("go"), "");
  await until(() => readFileSync(at("out"), "utf8") === "early\nlate\n", "both lines");
});
