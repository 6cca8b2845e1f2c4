import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { CLI, homeEnv, launch, peermesh } from "../../support/cli.js";
import { until } from "../../support/scratch.js";
import { Terminal } from "../../support/terminal.js";
import { items, project } from "../state/project.js";

async function watched(t: TestContext) {
  const p = await project(t);
  const env = homeEnv(p.top);
  const start = (cwd: string, ...args: string[]) => {
    const started = launch([process.execPath, CLI, ...args], env, { cwd });
    t.after(() => started.child.kill("SIGKILL"));
    return started;
  };
  const watcher = start(p.directory, "watch");
  const view = () => watcher.output.stdout.split("peermesh watch").at(-1);
  const shows = (pattern: RegExp) => until(() => pattern.test(view()), `the view to match ${pattern}`);
  await shows(/Mail/);
  return { p, env, start, watcher, view, shows };
}

test("watch follows its own project's peers, mail, todos and reservations", async (t) => {
  const { p, env, start, watcher, view, shows } = await watched(t);
  assert.equal(existsSync(p.stateFile()), false);
  const [far, near] = [start(p.top, "listen", "--as", "far"), start(p.directory, "listen", "--as", "near")];
  await until(() => [far, near].every(({ output }) => output.stderr.includes("Listening")), "the listeners");
  await peermesh(env, ["send", "far", "elsewhere"]);
  await peermesh(env, ["send", "near", "\x1b[31mhello\nthere"]);
  await shows(/cli → near +delivered +␛\[31mhello there/);
  await shows(/\n +near +idle/);
  assert.doesNotMatch(view(), /far|elsewhere/);
  near.child.kill("SIGKILL");
  await until(() => !/near +idle/.test(view()), "the killed peer to go");

  await p.todos("create", { todos: [{ content: "build" }, { content: "ship", depends_on: ["1"] }] });
  await p.todos("claim");
  await shows(/todo-1 +medium +claimed by \S+ +build\n +todo-2 +medium +waits for todo-1 +ship/);
  await p.call("reserve_files", { paths: ["src/**"], reason: "a rewrite" });
  await shows(/Reservations: 1\n +src.* until .* a rewrite/);
  await p.close();
  await shows(/owner gone[\s\S]*Reservations: 0/);
  watcher.child.kill("SIGINT");
  const { code, stderr } = await watcher.done;
  assert.deepEqual([code, stderr], [0, ""]);
});

test("watch outlives a broken file and a removed folder, and ends when its pipe closes", async (t) => {
  const { p, watcher, shows } = await watched(t);
  p.put("todos.json", "{");
  await shows(/Todos: cannot be read\n.*todos\.json/);
  rmSync(`${p.directory}/.opencode`, { recursive: true });
  for (const content of ["anew", "again"]) {
    p.put("todos.json", [content]);
    await shows(new RegExp(`ready +${content}`));
  }
  watcher.child.stdout.destroy();
  p.put("todos.json", []);
  const { code, stderr } = await watcher.done;
  assert.deepEqual([code, stderr], [0, ""]);
});

test("in a terminal, watch fits each size and gives the screen back", async (t) => {
  const p = await project(t);
  await p.todos("create", items(...Array.from({ length: 50 }, (_, n) => `${n} ${"宽".repeat(100)}`)));
  const script = `echo before; a=$(stty -g); "$0" "$1" watch; echo "status $?"; [ "$a" = "$(stty -g)" ] && echo same; read _`;
  const command = ["/bin/sh", "-c", script, process.execPath, CLI];
  const terminal = new Terminal(
    { command, env: homeEnv(p.top), ready: /Mail/ },
    { directory: p.directory, columns: 80, rows: 24 },
  );
  t.after(() => terminal.kill());
  const whole = (hidden: number, wide: number) =>
    RegExp(`^peermesh watch[^]*\\(${hidden} not shown\\).*\n +todo-1 [^宽\n]*宽{${wide}}…[^]*Mail.*$`);
  await terminal.waitFor(whole(37, 25));
  // The emulator keeps the cells that are now out of sight, so only the first cut of a line counts.
  terminal.resize(50, 12);
  await terminal.waitFor(whole(45, 11));
  await terminal.press("ctrl+c");
  await terminal.waitFor(/^before\nstatus 0\nsame/);
  assert.equal(terminal.emulator.modes.wraparoundMode, true);
  assert.ok(terminal.output().includes("\x1b[?25h"), "the cursor is shown again");
});
