/** A new user who follows a guide word for word, in a throw-away home folder, and expects to see what it shows. */
import assert from "node:assert/strict";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { launch, ROOT } from "../support/cli.js";
import type { ModelRequest, Reply } from "../support/model.js";
import { until } from "../support/scratch.js";
import { type Key, Terminal } from "../support/terminal.js";
import { BADGE } from "../support/terminal-steps.js";
import type { World } from "../support/world.js";
import { readSteps, type Step, toPattern } from "./guide-blocks.js";

export const PATIENCE_MS = 180_000;
const SIZE = { columns: 110, rows: 70 };
/** These only read, so they may be repeated until a status has caught up. */
const READS_ONLY = /^peermesh (list|log|status)\b/;
const KEYS: Record<string, Key> = { Enter: "enter", Esc: "escape", "Ctrl-C": "ctrl+c" };

interface Setting {
  /** The folder of the package. The default is this checkout. */
  folder?: string;
  /** Words of the guide that are different here, such as a port. */
  replace?: Record<string, string>;
  /** What the reader waits for before the step with that text. */
  before?: Record<string, () => unknown>;
}

type Shell = { env: Record<string, string>; status: number };

/** A line may be wrapped, and OpenCode draws a bar before each part. */
const waitToSee = (screen: Terminal, line: string) =>
  screen.waitFor(new RegExp(toPattern(line.trim(), "[\\s│┃]+")), PATIENCE_MS);

class Reader {
  readonly #shells = new Map<string, Shell>();
  readonly #screens = new Map<string, Terminal>();

  constructor(private readonly world: World) {}

  async follow(step: Step, next?: Step) {
    const { terminal: name, text } = step;
    if (!this.#shells.has(name))
      this.#shells.set(name, { env: { ...this.world.env, PWD: this.world.home }, status: 0 });
    const [shell, screen] = [this.#shells.get(name), this.#screens.get(name)];
    switch (step.kind) {
      case "save":
        return writeFile(resolve(shell.env.PWD, step.path), text);
      case "shell":
        await this.#compare(shell, text, step.output);
        return assert.ok(shell.status === 0 || next?.text === "echo $?", `${text} exits with ${shell.status}`);
      case "start":
        return void this.#screens.set(name, await this.#start(shell, text));
      case "type":
        screen.type(text);
        await waitToSee(screen, text);
        return screen.press("enter");
      case "press":
        return text in KEYS ? screen.press(KEYS[text]) : screen.type(text);
      case "see":
        return waitToSee(screen, text);
    }
  }

  async #compare(shell: Shell, command: string, lines: string[]) {
    const expected = new RegExp(`^${toPattern(lines.join("\n"), " +")}$`);
    let output = "";
    const matches = async () => {
      output = await this.#run(shell, command);
      return expected.test(output);
    };
    // The comparison below reports a wait that was in vain, with the difference.
    const isSame = await (READS_ONLY.test(command)
      ? until(matches, command, PATIENCE_MS).catch(() => false)
      : matches());
    if (!isSame) assert.equal(`$ ${command}\n${output}`, `$ ${command}\n${lines.join("\n")}`);
  }

  /** The folder, the variables and the exit status carry over to the shell's next command. */
  async #run(shell: Shell, command: string) {
    const saved = join(this.world.root, "shell.json");
    const save = `node -p 'JSON.stringify(process.env)' > ${saved}`;
    const script = `exec 2>&1; (exit ${shell.status}); ${command}\nstatus=$?; ${save}; exit $status`;
    const { code, stdout } = await launch(["sh", "-c", script], shell.env, { cwd: shell.env.PWD }).done;
    Object.assign(shell, { status: code, env: JSON.parse(await readFile(saved, "utf8")) });
    return stdout.replace(/ +$/gm, "").trimEnd();
  }

  async #start(shell: Shell, line: string) {
    const [, cd, command] = /^(?:(cd \S+) && )?(.*)$/.exec(line);
    if (cd) await this.#compare(shell, cd, []);
    const options = { ...SIZE, directory: shell.env.PWD };
    if (command === "opencode") {
      // Only what the guide has installed loads the plugin.
      const terminal = await this.world.terminal("", { ...options, env: shell.env, plugin: false });
      await terminal.waitFor(BADGE, PATIENCE_MS);
      return terminal;
    }
    const terminal = new Terminal(
      { command: ["sh", "-c", `exec env ${command}`], env: shell.env, ready: /./ },
      options,
    );
    this.world.onClose(() => terminal.kill());
    return terminal;
  }
}

/** The guides' user, whose home is /home/you and who has `peermesh` on the PATH. */
export async function followGuide(world: World, guide: string, setting: Setting = {}) {
  const { folder = resolve(ROOT), before = {} } = setting;
  const bin = join(world.root, "guide-bin");
  await mkdir(bin);
  await symlink(join(folder, "dist/cli.js"), join(bin, "peermesh"));
  world.env.PATH = `${bin}:${world.env.PATH}`;
  let json = JSON.stringify(readSteps(guide));
  const replace = { "/home/you/opencode-peermesh": folder, "/home/you": world.home, ...setting.replace };
  for (const [theirs, ours] of Object.entries(replace)) json = json.replaceAll(theirs, ours);
  const steps: Step[] = JSON.parse(json);
  const reader = new Reader(world);
  for (const [at, step] of steps.entries()) {
    await before[step.text]?.();
    await reader.follow(step, steps[at + 1]);
  }
}

/** A repository in the home folder, with these files committed. */
export async function addRepository(world: World, name: string, files: Record<string, string> = {}) {
  await writeFile(join(world.home, ".gitconfig"), "[user]\nname = You\nemail = you@example.invalid\n");
  const directory = await world.project(`home/${name}`);
  await world.git(directory, "branch", "--move", "main");
  for (const [file, text] of Object.entries(files)) await writeFile(join(directory, file), text);
  await world.git(directory, "add", "--all");
  await world.git(directory, "commit", "--amend", "--allow-empty", "--message", `Start the ${name}`);
  return directory;
}

/** The call that answers the newest message in `text`. */
export const replyTo = (text: string, message: string) => ({
  tool: "send_message",
  args: { reply_to: text.match(/msg-[\w-]+/g).at(-1), message },
});

type Move = Reply | ((request: ModelRequest) => Reply | Promise<Reply>);

/** The model of the session that was told `words` makes these moves in turn, and then repeats the last. */
export function script(world: World, words: string, ...moves: Move[]) {
  world.model.rule((request) => {
    const told = request.messages.findIndex(({ role, text }) => role === "user" && text.includes(words));
    if (told < 0) return undefined;
    const made = request.messages.slice(told).filter(({ role }) => role === "assistant").length;
    const move = moves[Math.min(made, moves.length - 1)];
    return typeof move === "function" ? move(request) : move;
  });
}
