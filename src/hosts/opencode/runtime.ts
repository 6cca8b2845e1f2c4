import { join } from "node:path";
import { type Caller, type Command, type CommandResult, runCommand } from "../../api/command.js";
import type { Feature, Sessions } from "../../api/feature.js";
import { FeatureSet } from "../../api/feature-set.js";
import type { ToolContext } from "../../api/tool-context.js";
import { mailboxId } from "../../mailbox/id.js";
import { type Options, readOptions } from "../../mesh/options.js";
import { mendSdkLink } from "../../project/config-folder.js";
import type { Usage } from "../../registry/status.js";
import type { AgentHost, SessionInfo } from "../../sessions/host.js";
import { Lineage } from "../../sessions/lineage.js";
import type { SessionManager } from "../../sessions/manager.js";
import { OpenCalls } from "../../sessions/open-calls.js";
import type { Ancestry } from "../../sessions/principals.js";
import type { Session } from "../../sessions/session.js";
import { stopSession } from "../../sessions/stop.js";
import { waitAtMost } from "../../util/async.js";
import { makeRoom } from "../../util/bounded.js";
import { ignore } from "../../util/errors.js";
import { getProcessSlot } from "../../util/process-slot.js";
import { CliWorkers } from "../agents/workers.js";
import { Prompts } from "./prompts.js";
import type { StatusPort } from "./status/port.js";
import { StatusTracker } from "./status/tracker.js";
import type { Address } from "./tui/protocol.js";
import type { TuiServer } from "./tui/server.js";

/** How long a prompt waits, so that mail which is here goes into its first request. */
const PROMPT_WAIT_MS = 1000;
/** The prompt that opens a session for mail waits longer: nobody typed it, and without the mail its request is wasted. */
const OPENING_WAIT_MS = 5000;
const CLOSE_WAIT_MS = 4000;
const INTERRUPT_WAIT_MS = 2000;

const KEPT_PROBLEMS = 10;

/** Each directory has its own plugin instance, and a reload may bring a new copy of this module. */
const runtimes = getProcessSlot("runtimes", () => new Set<Sessions>());

/** The host does not wait for this code to load. */
async function openManager(host: AgentHost, options: Options): Promise<SessionManager> {
  return (await import("../../sessions/manager.js")).SessionManager.open(host, options);
}

/** The plugin in one directory of OpenCode 1 or 2. It turns the host's events into calls of the mesh and the features. */
export class PluginRuntime implements Sessions {
  readonly host: AgentHost;
  readonly features: FeatureSet;
  readonly status: StatusTracker;
  readonly prompts: Prompts;
  current: SessionManager | undefined;
  private opening: Promise<SessionManager> | undefined;
  private tuiServer: Promise<TuiServer> | undefined;
  private readonly reported = new Set<string>();
  readonly calls = new OpenCalls();
  /** The sessions whose turn runs. The host may tell of a turn before the mesh has its session. */
  readonly running = new Set<string>();
  readonly lineage = new Lineage((id) => this.find(id));
  private readonly cliWorkers: CliWorkers = new CliWorkers(this);

  constructor(host: AgentHost, port: StatusPort, givenOptions: unknown, env: NodeJS.ProcessEnv = process.env) {
    const report = (problem: string): void => {
      if (this.reported.has(problem)) return;
      makeRoom(this.reported, KEPT_PROBLEMS);
      this.reported.add(problem);
      host.report(problem);
    };
    const { options, problems } = readOptions(givenOptions, env);
    this.host = this.cliWorkers.extendHost({ ...host, report });
    this.features = new FeatureSet(host.directory, options, report, this);
    this.status = new StatusTracker(this, this.features, this.cliWorkers.extendStatus(port), (id, prompt) =>
      this.prompts.asked(id, prompt),
    );
    this.prompts = new Prompts(this, this.features, this.status, (id) => this.listSessionsAbove(id));
    for (const problem of problems) report(problem);
  }

  /** Starts the features. The mesh opens in the background, because the host waits for this call. */
  async start(features: readonly Feature[]): Promise<void> {
    runtimes.add(this);
    await this.features.start(features);
    this.cliWorkers.open();
    void this.features.guard("the mesh cannot start", async () => {
      const folder = join((await this.manager()).settings.project, ".opencode");
      await mendSdkLink(folder).catch(ignore("the next write of state tries again, and says why it fails"));
    });
  }

  get problems(): string[] {
    const unreachable = this.current?.node.unreachable;
    return [...this.reported, ...(unreachable ? [unreachable] : [])];
  }

  /** If opening failed, the next call tries again. */
  manager(): Promise<SessionManager> {
    this.opening ??= openManager(this.host, this.features.options).then(
      (manager) => {
        this.current = manager;
        manager.onAdmit = (session, earlier) => this.status.follow(session, earlier);
        manager.onSessionOpen = (sessionId) => this.features.emit({ type: "sessionOpened", sessionId });
        manager.onSessionEnd = (sessionId) => {
          this.features.emit({ type: "sessionClosed", sessionId });
          void this.features.guard("a deleted session's workers cannot be ended", () =>
            this.cliWorkers.followDeletion(sessionId),
          );
        };
        manager.onStop = (session, { byParent }) =>
          stopSession(session, this, (sessionId) => this.features.emit({ type: "stopRequested", sessionId, byParent }));
        return manager;
      },
      (error: unknown) => {
        this.opening = undefined;
        throw error;
      },
    );
    return this.opening;
  }

  /** Where a terminal can connect. The code for terminals is loaded when the first one asks. */
  async address(commands: () => string[]): Promise<Address | undefined> {
    const manager = await this.manager();
    this.tuiServer ??= import("./tui/server.js").then(
      ({ TuiServer }) => new TuiServer(manager, this.features, () => this.problems, commands),
    );
    return (await this.tuiServer).address;
  }

  find(sessionId: string): Session | undefined {
    return this.current?.find(sessionId);
  }

  private findAnywhere(sessionId: string): Session | undefined {
    return [this, ...runtimes].map((runtime) => runtime.find(sessionId)).find(Boolean);
  }

  /** Only the registry knows a worker that this process has not met. */
  async readAncestry(sessionId: string): Promise<Ancestry | undefined> {
    const { node } = await this.manager();
    const info = this.find(sessionId)?.info ?? (await this.host.describe(sessionId));
    if (!info?.parent || info.worker) return info;
    const entry = await node.registry.read(mailboxId("session", sessionId));
    return { parent: info.parent, worker: entry?.session?.worker };
  }

  readUsage(sessionId: string): Promise<Usage | undefined> {
    return this.status.readUsage(sessionId);
  }

  /** The part of a tool's context that does not depend on the host. */
  createToolContext(
    sessionId: string,
    callId?: string,
    signal?: AbortSignal,
  ): Pick<ToolContext, "sessionId" | "reportsTo" | "directory" | "localPeer" | "kept"> {
    return {
      sessionId,
      reportsTo: this.lineage.findSpawner(sessionId),
      directory: this.host.directory,
      localPeer: async () => this.syncSession(await (await this.manager()).session(sessionId)).localPeer,
      kept: () => this.calls.kept(sessionId, callId, signal),
    };
  }

  /** A prompt is about to be stored. */
  async prompted(sessionId: string, cause: "person" | "peer"): Promise<void> {
    // A prompt that a feature wrote is not user input, so it does not reset the hop count.
    const isTask = this.find(sessionId)?.turn.onItsWay.takeTask();
    if (isTask || this.features.parts.some((part) => part.ownsNextPrompt?.(sessionId)))
      return this.find(sessionId)?.turn.prompted(cause);
    this.find(sessionId)?.prompted(cause);
    const waitMs = cause === "peer" ? OPENING_WAIT_MS : PROMPT_WAIT_MS;
    const attend = async (): Promise<void> => {
      const manager = await this.manager();
      // A child session's prompt comes from its parent. It joins the mesh when it first uses one of our tools.
      const known = manager.find(sessionId);
      const parent = (known?.info ?? (await this.host.describe(sessionId)))?.parent;
      if (parent && !known?.info.worker) this.lineage.delegated(sessionId, parent);
      if (parent && !known) return;
      await manager.terminals.waitForClaim(sessionId, AbortSignal.timeout(waitMs / 2));
      const session = this.syncSession(await manager.attend(sessionId, (found) => found.prompted(cause)));
      await manager.terminals.waitForTerminal(session, AbortSignal.timeout(waitMs));
      await session.pump();
    };
    await waitAtMost(waitMs, this.features.guard("this session cannot join the mesh", attend));
  }

  started(sessionId: string): void {
    this.running.add(sessionId);
    this.status.started(sessionId);
    this.features.emit({ type: "turnStarted", sessionId });
    this.find(sessionId)?.turn.started();
    void this.interruptIfCalledOff(sessionId);
  }

  /** The host is about to send a model request, and sends none if this rejects. */
  async checkRequest(sessionId: string): Promise<void> {
    const interrupting = this.interruptIfCalledOff(sessionId);
    if (!interrupting) return;
    // An interrupt ends the turn with no error on screen.
    await waitAtMost(INTERRUPT_WAIT_MS, interrupting);
    throw new Error("peermesh: this turn was stopped before it began.");
  }

  /** Without `error`, someone interrupted the turn. */
  failed(sessionId: string, error?: string): void {
    // An error outside a turn means that the host has refused a prompt.
    if (error !== undefined && !this.running.has(sessionId)) this.find(sessionId)?.turn.onItsWay.refused();
    this.status.failed(sessionId, error);
    this.features.emit({ type: "turnFailed", sessionId, error });
  }

  ended(sessionId: string): void {
    this.status.ended(sessionId);
    this.running.delete(sessionId);
    this.calls.turnEnded(sessionId);
    this.prompts.turnEnded(sessionId);
    // A subagent's result goes to its caller through the host, so no message carries its remote flag.
    if (this.find(sessionId)?.hasRemoteMail && !this.lineage.findSpawner(sessionId))
      for (const above of this.listSessionsAbove(sessionId)) above.hasRemoteMail = true;
    const dismiss = (ending?: string): void => {
      this.current?.terminals.dismissAbandoned(ending);
      if (!this.running.has(sessionId)) this.current?.dismissIfArchived(sessionId);
    };
    const pending = this.features.emit({ type: "turnEnded", sessionId });
    if (pending.length > 0) void Promise.all(pending).then(() => dismiss());
    else dismiss(sessionId);
    this.find(sessionId)?.turn.ended();
    this.lineage.finished(sessionId);
  }

  /** The host has changed a session. Without `info` it is asked how. */
  updated(sessionId: string, info?: SessionInfo): void {
    const manager = this.current;
    if (!manager?.isFollowed(sessionId)) return;
    void this.features.guard("a change to a session cannot be followed", async () => {
      const latest = info ?? (await this.host.describe(sessionId));
      if (latest) await manager.updated(latest);
    });
  }

  runCommand(command: Command, words: string, sessionId: string): Promise<CommandResult> {
    const caller = async (): Promise<Caller> => {
      const manager = await this.manager();
      // If another process will not give the session up, calls are forwarded there.
      const session = await manager.attend(sessionId).catch(() => manager.session(sessionId));
      return { frontend: await manager.ensureFrontend(session), me: session.localPeer, problems: this.problems };
    };
    return runCommand(command, words, { sessionId, caller });
  }

  /** Passes `add` what the session should still know after compaction. */
  compacting(sessionId: string, add: (text: string) => void): Promise<void> {
    this.find(sessionId)?.requestMail.compacting();
    return this.features.guard("the project's state cannot be summed up", async () => {
      for (const text of await Promise.all(this.features.parts.map((part) => part.onCompact?.(sessionId))))
        if (text) add(text);
    });
  }

  close(): Promise<void> {
    runtimes.delete(this);
    this.status.close();
    const closeAll = async (): Promise<void> => {
      await Promise.all([this.features.close(), this.cliWorkers.close()]);
      const closing = (await this.opening)?.close();
      (await this.tuiServer)?.close();
      await closing;
    };
    return waitAtMost(CLOSE_WAIT_MS, this.features.guard("the mesh cannot close", closeAll));
  }

  private interruptIfCalledOff(id: string): Promise<void> | undefined {
    if (!this.find(id)?.turn.onItsWay.isCalledOff) return undefined;
    const { children, directory } = this.host;
    return this.features.guard("a stopped turn cannot be ended", () => children.interrupt({ id, directory }));
  }

  /** The parent of a worker with a worktree is in another directory. */
  private listSessionsAbove(sessionId: string): Session[] {
    return this.lineage
      .listAncestors(sessionId)
      .slice(1)
      .flatMap((id) => this.findAnywhere(id) ?? []);
  }

  private syncSession(session: Session): Session {
    const { id, parent, worker } = session.info;
    if (this.running.has(id)) {
      session.turn.started();
      this.status.started(id);
    }
    // A subagent gets its task through the host, so no message carries its parent's remote flag.
    if (parent && !worker && [id, parent].some((one) => this.lineage.actsOnRemoteMail(one)))
      session.hasRemoteMail = true;
    return session;
  }
}
