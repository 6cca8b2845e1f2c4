/** A throw-away machine: a HOME, projects, one mesh folder, a scripted model, and the processes started in it. */
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Host, type HostOptions, IS_FAKE, VERSION } from "./host.js";
import { Model } from "./model.js";
import { OpenCode1 } from "./opencode.js";
import { seedConfigFolder } from "./opencode-setup.js";
import { OpenCode2 } from "./opencode2.js";
import { spawnGuarded } from "./process.js";
import { Terminal, type TerminalOptions } from "./terminal.js";
import { launchOpenCode1 } from "./terminal-opencode1.js";
import { launchOpenCode2 } from "./terminal-opencode2.js";

export class World {
  readonly root: string;
  readonly model: Model;
  readonly home: string;
  /** `PEERMESH_DIR`. The product creates it. */
  readonly meshDir: string;
  /** Built from nothing: only `PATH` comes from outside. */
  readonly env: Record<string, string>;
  readonly #cleanups: (() => unknown)[] = [];
  #starting: Promise<unknown> = Promise.resolve();
  #closed?: Promise<void>;

  private constructor(root: string, model: Model) {
    this.root = root;
    this.model = model;
    this.home = join(root, "home");
    this.meshDir = join(root, "mesh");
    this.env = {
      PATH: process.env.PATH ?? "/usr/bin:/bin",
      HOME: this.home,
      TMPDIR: join(root, "tmp"),
      LANG: "C.UTF-8",
      TERM: "xterm-256color",
      PEERMESH_DIR: this.meshDir,
      GIT_CONFIG_NOSYSTEM: "1",
      npm_config_offline: "true",
    };
  }

  /** Given a test, the world closes when that test ends. */
  static async create(test?: { after(cleanup: () => unknown): void }) {
    const world = new World(await realpath(await mkdtemp(join(tmpdir(), "pm-"))), await Model.start());
    test?.after(() => world.close());
    await mkdir(join(world.root, "tmp"));
    await seedConfigFolder(join(world.home, ".config", "opencode"));
    return world;
  }

  /** Makes a git repository. Its first commit is its own, because that commit is a project's identity to OpenCode. */
  async project(name: string) {
    const directory = join(this.root, name);
    await mkdir(directory, { recursive: true });
    await this.git(directory, "init", "--quiet");
    await this.git(directory, "commit", "--quiet", "--allow-empty", "--message", `Start ${name}`);
    return directory;
  }

  async git(cwd: string, ...args: string[]) {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
    return (await promisify(execFile)("git", [...identity, ...args], { cwd, env: this.env })).stdout;
  }

  /** Starts a headless host in a new project of that name, or in `options.directory`. */
  async host(project: string, options: Partial<HostOptions> = {}): Promise<Host> {
    const Real = (options.version ?? VERSION) === 1 ? OpenCode1 : OpenCode2;
    const Driver = IS_FAKE && !options.version ? (await import("./fake/driver.js")).FakeHost : Real;
    return new Driver(this, { ...options, directory: options.directory ?? (await this.project(project)) }).launch();
  }

  /** Starts the TUI in a new project of that name, in `options.directory`, or in the folder of the host it attaches to. */
  async terminal(project: string, options: Partial<TerminalOptions> = {}) {
    const directory = options.directory ?? options.attach?.directory ?? (await this.project(project));
    const launcher = (options.version ?? VERSION) === 1 ? launchOpenCode1 : launchOpenCode2;
    const launch = await launcher(this, { ...options, directory });
    return this.oneAtATime(async () => {
      if (this.#closed) throw new Error("The world is closed.");
      const terminal = new Terminal(launch, { ...options, directory });
      this.onClose(() => terminal.kill());
      await terminal.waitFor(launch.ready, 90_000);
      return terminal;
    });
  }

  /** Starts a program that ends with the world, or with this process at the latest. */
  async spawn(command: string[], cwd = this.root, env = this.env) {
    if (this.#closed) throw new Error("The world is closed.");
    const child = await spawnGuarded(command, cwd, env);
    this.onClose(() => child.end("SIGKILL"));
    return child;
  }

  /** Two hosts that start at once on a fresh HOME can hang, so drivers launch through this queue. */
  oneAtATime<T>(start: () => Promise<T>) {
    const started = this.#starting.then(start);
    this.#starting = started.catch(() => {});
    return started;
  }

  /** Cleanups run newest first. */
  onClose(cleanup: () => unknown) {
    this.#cleanups.push(cleanup);
  }

  close() {
    this.#closed ??= this.#tearDown();
    return this.#closed;
  }

  async #tearDown() {
    const errors: unknown[] = [];
    while (this.#cleanups.length > 0) {
      try {
        await this.#cleanups.pop()?.();
      } catch (error) {
        errors.push(error);
      }
    }
    await this.model.close();
    await rm(this.root, { recursive: true, force: true, maxRetries: 5 });
    if (errors.length > 0) throw new AggregateError(errors, "The world did not close cleanly.");
  }
}
