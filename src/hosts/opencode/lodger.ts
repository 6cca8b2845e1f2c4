import { Jobs } from "../../features/jobs/context.js";
import { type Options, readOptions } from "../../mesh/options.js";
import type { AgentHost } from "../../sessions/host.js";
import { SessionManager } from "../../sessions/manager.js";
import { makeRoom } from "../../util/bounded.js";
import { errorText } from "../../util/errors.js";
import type { Address } from "./tui/protocol.js";
import type { TuiServer } from "./tui/server.js";

const KEPT_PROBLEMS = 10;

/** The mesh as it lives in a host: opened in the background, never throwing at the host, and keeping its faults. */
export class Lodger {
  readonly options: Options;
  readonly jobs: Jobs;
  /** Set once the mesh is open. */
  current: SessionManager | undefined;
  private readonly host: AgentHost;
  private readonly reported = new Set<string>();
  private tuiServer: Promise<TuiServer> | undefined;
  private opening: Promise<SessionManager> | undefined;

  constructor(host: AgentHost, givenOptions: unknown, env: NodeJS.ProcessEnv) {
    const { options, problems } = readOptions(givenOptions, env);
    this.options = options;
    this.host = {
      ...host,
      report: (problem) => {
        if (this.reported.has(problem)) return;
        makeRoom(this.reported, KEPT_PROBLEMS);
        this.reported.add(problem);
        host.report(problem);
      },
    };
    this.jobs = new Jobs(options.storageDir, this.host.report);
    for (const problem of problems) this.host.report(problem);
    void this.guard("the mesh cannot start", () => this.manager());
  }

  get problems(): string[] {
    const unreachable = this.current?.node.unreachable;
    return [...this.reported, ...(unreachable ? [unreachable] : [])];
  }

  /** A start that failed is tried again. */
  manager(): Promise<SessionManager> {
    this.opening ??= SessionManager.open(this.host, this.options).then(
      (manager) => {
        this.current = manager;
        manager.onSessionEnd = (sessionId) => this.jobs.endSession(sessionId);
        return manager;
      },
      (error: unknown) => {
        this.opening = undefined;
        throw error;
      },
    );
    return this.opening;
  }

  /** Where a terminal can connect. Nothing for terminals is loaded before one asks. */
  async address(commands: () => string[]): Promise<Address | undefined> {
    const manager = await this.manager();
    this.tuiServer ??= import("./tui/server.js").then(({ TuiServer }) => new TuiServer(manager, this, commands));
    return (await this.tuiServer).address;
  }

  /** Reports a failure instead of passing it on. */
  async guard(what: string, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.host.report(`${what}: ${errorText(error)}`);
    }
  }

  close(): Promise<void> {
    return this.guard("the mesh cannot close", async () => {
      // Jobs end first, since their owners are told through the mesh.
      await this.jobs.close();
      const closing = (await this.opening)?.close();
      (await this.tuiServer)?.close();
      await closing;
    });
  }
}
