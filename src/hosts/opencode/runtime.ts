import { toolsOf } from "../../api/catalog.js";
import type { Tool } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import { waitAtMost } from "../../delivery/ports.js";
import type { JobContext, ShellCustoms } from "../../features/jobs/context.js";
import { findCaller, handOverJobs } from "../../features/jobs/subagents.js";
import { type Command, runCommand } from "../../features/messaging/commands.js";
import { stateDigest } from "../../features/state/define-tool.js";
import { findAnywhere, WorkerSupervisor } from "../../features/workers/supervisor.js";
import type { AgentHost, SessionInfo } from "../../sessions/host.js";
import { Lineage } from "../../sessions/lineage.js";
import { OpenCalls } from "../../sessions/open-calls.js";
import type { Ancestry } from "../../sessions/principals.js";
import type { Session } from "../../sessions/session.js";
import { Serial } from "../../util/async.js";
import { mailboxId } from "../../util/ids.js";
import { Lodger } from "./lodger.js";

/** How long a prompt waits, so that mail which is here goes into its first request. */
const PROMPT_WAIT_MS = 1000;
const CLOSE_WAIT_MS = 4000;

type CommonContext = Pick<
  JobContext,
  "jobs" | "shell" | "isSubagent" | "sessionId" | "directory" | "localPeer" | "kept" | "workers" | "observes"
>;

/** What a host's happenings mean to the mesh, whatever the host's version. Only `readAncestry` and `createToolContext`'s calls can reject. */
export class PluginRuntime {
  readonly lodger: Lodger;
  readonly tools: Tool[];
  readonly supervisor: WorkerSupervisor;
  /** Set by whatever watches the host's own tools. */
  shell: ShellCustoms | undefined;
  private readonly hiring = new Serial();
  readonly calls = new OpenCalls();
  /** The host may tell of a turn before the mesh has its session. */
  private readonly running = new Set<string>();
  private readonly refused = new Set<string>();
  private readonly lineage = new Lineage(
    (id) => this.find(id)?.turn.isPeers ?? false,
    (id) => this.findSpawner(id),
    (id) => this.find(id)?.hasRemoteMail ?? false,
  );

  constructor(
    private readonly host: AgentHost,
    options: unknown,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    this.lodger = new Lodger(host, options, env);
    this.supervisor = new WorkerSupervisor(host.directory, this.lodger, this.lineage);
    this.tools = toolsOf(this.lodger.options.toolsets);
  }

  find(sessionId: string): Session | undefined {
    return this.lodger.current?.find(sessionId);
  }

  /** Only the registry knows a worker that this process has not met. */
  async readAncestry(sessionId: string): Promise<Ancestry | undefined> {
    const { node } = await this.lodger.manager();
    const info = this.find(sessionId)?.info ?? (await this.host.describe(sessionId));
    if (!info?.parent || info.worker) return info;
    const entry = await node.registry.read(mailboxId("session", sessionId));
    return { parent: info.parent, worker: entry?.session?.worker };
  }

  isRunning(sessionId: string): boolean {
    return this.running.has(sessionId);
  }

  /** Whether a permission or question was refused in the present turn. */
  wasRefused(sessionId: string): boolean {
    return this.refused.has(sessionId);
  }

  /** The part of a tool's context that does not depend on the host. */
  createToolContext(sessionId: string, callId?: string, signal?: AbortSignal, agent?: string): CommonContext {
    const localPeer: ToolContext["localPeer"] = async () =>
      this.upToDate(await (await this.lodger.manager()).session(sessionId)).localPeer;
    return {
      sessionId,
      directory: this.host.directory,
      localPeer,
      observes: true,
      jobs: this.lodger.jobs,
      shell: this.shell,
      isSubagent: () => findCaller(this.find(sessionId)) !== undefined,
      kept: () => this.calls.kept(sessionId, callId, signal),
      workers: {
        spawn: (order) =>
          this.hiring.run(async () => {
            signal?.throwIfAborted();
            return (await import("../../features/workers/spawn.js")).spawn(this.supervisor, sessionId, agent, order);
          }),
        interrupt: async (worker) =>
          (await import("../../features/workers/spawn.js")).interrupt(this.supervisor, sessionId, worker),
      },
    };
  }

  /** A prompt is about to be stored. */
  async prompted(sessionId: string, cause: "person" | "peer"): Promise<void> {
    // A worker's task is no person's word: it goes on with the chain of hops that it was given.
    if (this.supervisor.isStarting(sessionId)) return this.find(sessionId)?.turn.prompted(cause);
    this.find(sessionId)?.prompted(cause);
    const attend = async (): Promise<void> => {
      const manager = await this.lodger.manager();
      // A child session's prompt comes from its parent. It joins the mesh when it first uses one of our tools.
      const known = manager.find(sessionId);
      const parent = (known?.info ?? (await this.host.describe(sessionId)))?.parent;
      if (parent && !known?.info.worker) this.lineage.delegated(sessionId, parent);
      if (parent && !known) return;
      await manager.terminals.claimOn(sessionId, AbortSignal.timeout(PROMPT_WAIT_MS / 2));
      const session = this.upToDate(await manager.attend(sessionId, (found) => found.prompted(cause)));
      await manager.terminals.arrivalAt(session, AbortSignal.timeout(PROMPT_WAIT_MS));
      await session.pump();
    };
    await waitAtMost(PROMPT_WAIT_MS, this.lodger.guard("this session cannot join the mesh", attend));
  }

  started(sessionId: string): void {
    this.running.add(sessionId);
    this.supervisor.started(sessionId);
    this.find(sessionId)?.turn.started();
  }

  ended(sessionId: string): void {
    this.running.delete(sessionId);
    this.refused.delete(sessionId);
    this.calls.turnEnded(sessionId);
    void handOverJobs(this.lodger, sessionId);
    for (const promptId of this.find(sessionId)?.turn.openPrompts ?? [])
      for (const above of this.above(sessionId)) above.turn.replied(promptId);
    // A subagent's result goes to its caller through the host, where no letter says what it has read.
    if (this.find(sessionId)?.hasRemoteMail && !this.findSpawner(sessionId))
      for (const above of this.above(sessionId)) above.hasRemoteMail = true;
    const dismiss = (ending?: string): void => {
      this.lodger.current?.terminals.dismissAbandoned(ending);
      if (!this.running.has(sessionId)) this.lodger.current?.archive.dismissIfArchived(sessionId);
    };
    const reporting = this.supervisor.ended(sessionId);
    if (reporting) void reporting.then(() => dismiss());
    else dismiss(sessionId);
    this.find(sessionId)?.turn.ended();
    this.lineage.finished(sessionId);
  }

  /** The host has changed a session. Without `info` it is asked how. */
  updated(sessionId: string, info?: SessionInfo): void {
    const archive = this.lodger.current?.archive;
    if (!archive?.follows(sessionId)) return;
    void this.lodger.guard("a change to a session cannot be followed", async () => {
      const latest = info ?? (await this.host.describe(sessionId));
      if (latest) await archive.updated(latest);
    });
  }

  /** A child's prompt or question holds up every session above it as well. */
  asked(sessionId: string, promptId: string): void {
    this.find(sessionId)?.turn.asked(promptId);
    for (const above of this.above(sessionId)) above.turn.asked(promptId, this.findSpawner(sessionId) !== undefined);
  }

  /** Leaves a permission prompt to the user, or answers it as `peerPermissions` says. */
  askedPermission(sessionId: string, promptId: string, reply: (answer: "once" | "reject") => Promise<unknown>): void {
    const { peerPermissions } = this.lodger.options;
    const isRemote = peerPermissions === "allow" && this.lineage.actsOnRemoteMail(sessionId);
    if (peerPermissions === "ask" || isRemote || !this.lineage.worksForPeer(sessionId)) this.asked(sessionId, promptId);
    else
      void this.lodger.guard("a permission prompt cannot be answered", () =>
        reply(peerPermissions === "allow" ? "once" : "reject"),
      );
  }

  replied(sessionId: string, promptId: string, rejected: boolean): void {
    if (rejected) {
      this.refused.add(sessionId);
      this.find(sessionId)?.turn.broke();
      this.supervisor.refused(sessionId);
    }
    for (const waiting of [this.find(sessionId), ...this.above(sessionId)]) waiting?.turn.replied(promptId);
  }

  command(command: Command, words: string, sessionId: string): Promise<string> {
    return runCommand(command, words, async () => {
      const manager = await this.lodger.manager();
      const session = await manager.attend(sessionId).catch(() => manager.session(sessionId));
      return { frontend: await manager.ensureFrontend(session), me: session.localPeer, problems: this.lodger.problems };
    });
  }

  /** Gives `add` what the session should still know after compaction, if anything. */
  compacting(sessionId: string, add: (digest: string) => void): Promise<void> {
    this.find(sessionId)?.requestMail.compacting();
    return this.lodger.guard("the project's state cannot be summed up", async () => {
      const digest =
        this.lodger.options.toolsets.includes("state") && (await stateDigest(this.host.directory, sessionId));
      if (digest) add(digest);
    });
  }

  close(): Promise<void> {
    this.supervisor.close();
    return waitAtMost(CLOSE_WAIT_MS, this.lodger.close());
  }

  private findSpawner(sessionId: string): string | undefined {
    const info = this.find(sessionId)?.info;
    return info?.worker && info.parent;
  }

  /** The parent of a worker with a worktree is in another directory. */
  private above(sessionId: string): Session[] {
    return this.lineage
      .listAncestors(sessionId)
      .slice(1)
      .flatMap((id) => this.find(id) ?? findAnywhere(id) ?? []);
  }

  private upToDate(session: Session): Session {
    const { id, parent, worker } = session.info;
    if (this.running.has(id)) session.turn.started();
    // A subagent gets its task through the host, where no letter says who is behind it.
    if (parent && !worker && [id, parent].some((one) => this.lineage.actsOnRemoteMail(one)))
      session.hasRemoteMail = true;
    return session;
  }
}
