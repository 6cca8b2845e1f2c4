import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { join } from "../../../src/client.js";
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
  assert.doesNotMatch(view(), /\bfar\b|elsewhere/);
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

async function inTerminal(t: TestContext, p, { env = {}, flags = "" } = {}) {
  const watch = `sh -c 'echo $$ > pid; exec "$0" "$1" watch ${flags}' "$0" "$1"`;
  const script = `echo before; a=$(stty -g); ${watch}; echo "status $?"; [ "$a" = "$(stty -g)" ] && echo same; read _`;
  const command = ["/bin/sh", "-c", script, process.execPath, CLI];
  const terminal = new Terminal(
    { command, env: { ...homeEnv(p.top), ...env }, ready: /Mail/ },
    { directory: p.directory, columns: 80, rows: 24 },
  );
  t.after(() => terminal.kill());
  await terminal.waitFor("q quit");
  const signal = (name: string) => process.kill(Number(readFileSync(`${p.directory}/pid`, "utf8")), name);
  const waitForRestored = async (status: number) => {
    await terminal.waitFor(RegExp(`status ${status}\nsame`));
    const { buffer, modes } = terminal.emulator;
    assert.deepEqual([buffer.active.type, modes.wraparoundMode, modes.bracketedPasteMode], ["normal", true, false]);
    assert.ok(terminal.output().includes("\x1b[?25h"), "the cursor is shown again");
  };
  return { terminal, signal, waitForRestored };
}

test("in a terminal, watch fits each size, has a page for the board, and gives the screen back", async (t) => {
  const p = await project(t);
  await p.todos("create", items(...Array.from({ length: 50 }, (_, n) => `${n} ${"宽".repeat(100)}`)));
  const { terminal, waitForRestored } = await inTerminal(t, p);
  const whole = (wide: number) =>
    RegExp(`^peermesh watch[^]*\\(\\d+ not shown\\).*\n +todo-1 [^宽\n]*宽{${wide}}…[^]*Mail.*\n.*move.*$`);
  await terminal.waitFor(whole(25));
  // The emulator keeps the cells that are now out of sight, so only the first cut of a line counts.
  terminal.resize(50, 12);
  await terminal.waitFor(whole(11));
  terminal.type("t\x1b[F");
  await terminal.waitFor(/of 51[\s\S]*todo-50 /);
  terminal.type("?");
  await terminal.waitFor("peek: its last answer");
  await terminal.press("ctrl+c");
  await waitForRestored(0);
  assert.match(terminal.screen(), /^before\nstatus 0/);
});

test("watch gives the terminal back after a signal, and after an error that nothing catches", async (t) => {
  const p = await project(t);
  const crash = "--import=data:text/javascript,process.on('SIGUSR2',()=>{throw(Error('crash'))})";
  for (const [name, status] of Object.entries({ SIGTERM: 0, SIGQUIT: 0, SIGUSR2: 1 })) {
    const { signal, waitForRestored } = await inTerminal(t, p, { env: { NODE_OPTIONS: crash } });
    signal(name);
    await waitForRestored(status);
  }
});

test("watch --all shows another project's peer, in colour unless NO_COLOR is set", async (t) => {
  const p = await project(t);
  const far = await join({ name: "far", storageDir: homeEnv(p.top).PEERMESH_DIR, inboundPolicy: "hold" });
  t.after(() => far.close());
  await peermesh(homeEnv(p.top), ["send", "far", "hello"]);
  for (const NO_COLOR of ["", "1"]) {
    const { terminal } = await inTerminal(t, p, { flags: "--all", env: { NO_COLOR } });
    await terminal.waitFor(/far .*needs user[\s\S]*held mail: 1 message/);
    assert.equal(/\[(3[1-7]|9\d)m/.test(terminal.output()), NO_COLOR === "");
  }
});
