import assert from "node:assert/strict";
import { test } from "node:test";
import { readInput, readProgram, readScript } from "../../../src/util/shell/reading.js";
import type { Reading } from "../../../src/util/shell/words.js";

const commandsOf = ({ commands }: Reading) => [...commands.keys()];

test("a command is found wherever bash would run it, however it is dressed", () => {
  for (const script of [
    "A=1 mark x 2>&1",
    "'mark'   x",
    "ma\\\nrk \\\n x",
    "time ! mark x",
    "echo `echo \\`mark x\\``",
    `echo $\{a:-$(mark x)} `,
    "echo $((1 + $(mark x)))",
    "[[ -n $(mark x) ]]",
    "a=($(mark x))",
    "true > $(mark x)",
    "coproc mark x",
    "eval 'mark x'",
    "bash -o pipefail -c -- 'mark x'",
    'timeout 5 /bin/sh -ec "true; mark x"',
  ])
    assert.ok(readScript(script, "bash").commands.has("mark x"), script);
});

test("a rule sees redirections and here-documents", () => {
  assert.ok(readScript("{ echo a; } > out", "bash").commands.has("echo a > out"));
  assert.ok(readScript("cat <<E\nbody\nE", "bash").commands.has("cat <<E\nbody\nE"));
});

test("a fault in a nested script is a fault of the whole", () => {
  for (const script of ["echo $(fi)", "sh -c 'if'", "ma\0rk", `${"eval ".repeat(20)}true`, `${"$(".repeat(5000)}a`])
    assert.ok(readScript(script, "bash").fault, script.slice(0, 20));
  assert.ok(readProgram(["sh", "-c", "echo 'a"]).fault);
});

test("a move is judged by its path, and as a command when that is not plain", () => {
  const plain = readScript("cd ../a && rm -r /b/*.o ~/c", "bash");
  assert.deepEqual([commandsOf(plain), [...plain.paths]], [["rm -r /b/*.o ~/c"], ["../a", "/b/", "~/c"]]);
  for (const move of ["cd", "cd -", "cd $X"]) assert.deepEqual(commandsOf(readScript(move, "bash")), [move]);
});

test('"always" saves the start of a command, and never a wildcard of its own', () => {
  const saved = (script: string) => [...readScript(script, "bash").commands.values()];
  assert.deepEqual(saved("ls -l a; npm run build now; * a"), ["ls *", "npm run build *", undefined]);
});

test("a typed line is read alone and as the end of what may be open", () => {
  assert.ok(readInput("rk x", ["true", "ma\\"], "bash").commands.has("mark x"));
  assert.ok(readInput("mark x", ["read name", "O'Neil"], "bash").commands.has("mark x"));
  assert.ok(readInput("b'; mark x", ["read name", "O'Neil", "echo 'a"], "bash").commands.has("mark x"));
  assert.ok(readInput("'$(mark x)'", ["cat <<E"], "bash").commands.has("mark x"));
  assert.equal(readInput("done", ["for i in 1; do", "true"], "bash").fault, undefined);
  assert.ok(readInput("done", ["true"], "bash").fault);
});

test("an open line is not asked for again, a program's lines are not joined, and a shell's are bounded", () => {
  assert.deepEqual(commandsOf(readInput("echo 1", ["read name", "O'Neil"], "bash")), ["echo 1"]);
  const blocks = Array.from({ length: 40 }, () => "{");
  assert.deepEqual(commandsOf(readInput("mark x", blocks, "bash", false)), ["mark x"]);
  assert.match(readInput("mark x", [...blocks], "bash").fault, /Start a new shell/);
});

test("PowerShell is cut wherever a command could start", () => {
  for (const script of ["a; mark x", "$v = mark x", 'echo "$(mark x)"', "if ($a) { mark x }", "& 'mark' x", "ma`rk x"])
    assert.ok(readScript(script, "other").commands.has("mark x"), script);
  assert.ok(readProgram(["pwsh", "-Command", "a | mark x"]).commands.has("mark x"));
});
