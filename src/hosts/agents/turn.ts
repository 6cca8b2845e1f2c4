/** A turn of a CLI worker. It is one run of the CLI, and one more for mail that the run before could not take. */
import type { Socket } from "node:net";
import { AGENT_PROGRAMS } from "../../api/agent-programs.js";
import { findProject } from "../../project/project.js";
import type { Usage } from "../../registry/status.js";
import type { Session } from "../../sessions/session.js";
import type { Paths } from "../../storage/paths.js";
import { Coalesced } from "../../util/async.js";
import { errorText, ignore } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { openChannel } from "./channel.js";
import type { Driver, RunEvent } from "./driver.js";
import { claude } from "./drivers/claude.js";
import { codex } from "./drivers/codex.js";
import { gemini } from "./drivers/gemini.js";
import { RunHooks } from "./hooks.js";
import { WorkerMail } from "./mail.js";
import { findPrograms } from "./programs.js";
import { checkProjectSettings } from "./project-settings.js";
import { findWorkerFolder, type WorkerRecord, writeWorker } from "./record.js";
import { WorkerRights } from "./rights.js";
import { runCli } from "./run.js";
import type { WorkerRuntime } from "./runtime.js";
import { SessionFile } from "./session-file.js";
import { serveTools } from "./tools.js";

const DRIVERS = { claude, codex, gemini };
/** OpenCode 2 unloads a directory that seems idle for an hour, and does not know of this turn. */
const KEEP_LOADED_MS = 5 * 60_000;
const TOOLS_NOTE =
  'send_message, taskTodos and the other tools of your team are those of the MCP server "peermesh". Your own tools of the same names do not reach it.';

/** What is known of the run that is under way. */
interface RunState {
  /** The CLIs number their messages and calls anew in each run. */
  id: string;
  hooks: RunHooks;
  hasAnswered?: boolean;
  end?: { error?: string };
}

export class CliTurn {
  private readonly driver: Driver;
  private readonly title: string;
  private readonly mail: WorkerMail;
  private readonly stopper = new AbortController();
  private readonly saving: Coalesced;
  private failure: string | undefined;
  private done: Promise<void> | undefined;

  /** `onOver` is called just before the end of the turn is announced. */
  constructor(
    private readonly runtime: WorkerRuntime,
    private readonly session: Session,
    readonly record: WorkerRecord,
    private readonly paths: Paths,
    private readonly onOver: () => void,
  ) {
    this.driver = DRIVERS[record.cli];
    this.title = AGENT_PROGRAMS[record.cli].title;
    this.mail = new WorkerMail(session, record);
    this.saving = new Coalesced(() =>
      runtime.features.guard("a worker's record cannot be written", () => writeWorker(paths, record)),
    );
  }

  start(): void {
    this.runtime.started(this.record.id);
    this.done = this.runtime.features.guard("a worker's turn cannot be ended", () => this.work());
  }

  /** Without `failure`, the turn counts as interrupted. Resolves once it is over. */
  async stop(failure?: string): Promise<void> {
    if (!this.stopper.signal.aborted) this.failure = failure;
    this.stopper.abort();
    await this.done;
  }

  private async work(): Promise<void> {
    const { runtime, session, record } = this;
    const { signal } = this.stopper;
    const { host } = runtime;
    const use = (): unknown =>
      host.children.load({ id: record.id, directory: host.directory }).catch(ignore("it is tried again"));
    const keepLoaded = host.service && setInterval(use, KEEP_LOADED_MS).unref();
    try {
      do await this.run();
      while (!signal.aborted && this.mail.isDue && session.turn.holdReason === undefined);
    } catch (error) {
      if (!signal.aborted) void this.stop(errorText(error));
    }
    clearInterval(keepLoaded);
    await this.saving.request();
    this.onOver();
    if (signal.aborted) {
      session.turn.broke();
      runtime.failed(record.id, this.failure);
    }
    runtime.ended(record.id);
  }

  /** Rejects with the cause if the CLI fails. */
  private async run(): Promise<void> {
    const { runtime, session, record, driver, mail } = this;
    const { directory } = runtime.host;
    const { hooks: toolHooks } = runtime.features;
    const task = record.task === undefined ? [] : [record.task, TOOLS_NOTE];
    const [{ program, node }, { worktree }] = await Promise.all([findPrograms(record.cli), findProject(directory)]);
    const place = { directory, root: worktree };
    await checkProjectSettings(record, driver.projectFiles, place);
    const rights = new WorkerRights(record.rules, session, toolHooks, place);
    const caller = { runtime, sessionId: record.id, rights };
    const save = (): Promise<void> => this.saving.request();
    const hooks = new RunHooks({
      ...caller,
      cli: record.cli,
      driver,
      mail,
      save,
      onCall: () => this.noteAnswer(state),
    });
    const state: RunState = { id: nonce(), hooks };
    const before = record.usage ?? { input: 0, output: 0 };
    const measure = this.createMeter(state, before);
    let server: Socket | undefined;
    const channel = await openChannel(node, {
      onHook: (event) => hooks.answer(event).finally(() => void measure()),
      onServer(socket) {
        // A second CLI that the worker's shell starts may inherit its settings.
        if (state.hasAnswered && server && !server.destroyed) return void socket.destroy();
        server = socket;
        serveTools(socket, caller);
      },
    });
    try {
      await session.pump();
      const prompt = [...task, ...(await mail.takeForPrompt())].join("\n\n");
      if (!prompt) return;
      await save();
      const folder = findWorkerFolder(this.paths, record.id);
      const { signal } = this.stopper;
      const setup = { ...channel, record, program, signal, directory, folder, prompt, mayEdit: rights.mayEdit };
      if (!(await driver.runsHooks(setup))) throw new Error(this.describeMissingHooks());
      const launch = await driver.prepare(setup);
      const read = driver.createReader(before);
      const { code, stderr } = await runCli({
        ...launch,
        program,
        cwd: directory,
        env: { ...toolHooks.shellEnv(record.id), ...launch.env },
        signal,
        onLine: (line) =>
          void runtime.features.guard("a worker's event cannot be followed", () => {
            for (const event of read(line)) this.follow(state, event);
          }),
      });
      await measure();
      if (state.end?.error) throw new Error(`${this.title}: ${state.end.error}`);
      if (!state.end) throw new Error(`${this.title} exited with status ${code} in mid-turn. ${stderr}`.trim());
      if (!state.hasAnswered) throw new Error(`${this.title} ended without an answer from its model. ${stderr}`.trim());
      mail.markSeen();
    } finally {
      await channel.close();
    }
  }

  /** The function reads what the run has used so far from the CLI's file. It never rejects. */
  private createMeter(state: RunState, before: Usage): () => Promise<void> {
    const read = this.driver.createUsageReader?.(before);
    const file = new SessionFile((line) => {
      const usage = read?.(line);
      if (usage && usage.input > (this.record.usage?.input ?? 0)) this.follow(state, { type: "usage", usage });
    });
    return async () => {
      const path = state.hooks.conversation?.file;
      if (read && path) await file.readOn(path).catch(ignore("the CLI still prints its usage at the end"));
    };
  }

  private describeMissingHooks(): string {
    const cause = `${this.title} does not run peermesh's hooks, so the worker's rights cannot be enforced`;
    return `${cause}. Check whether its settings or your organization turn hooks off`;
  }

  /** The first sign of the model shows that it has the prompt. */
  private noteAnswer(state: RunState): void {
    if (state.hasAnswered) return;
    state.hasAnswered = true;
    const { conversation } = state.hooks;
    if (!conversation) return void this.stop(this.describeMissingHooks());
    Object.assign(this.record, { conversation, task: undefined });
    this.mail.markSeen();
    void this.saving.request();
  }

  private follow(state: RunState, event: RunEvent): void {
    const { record } = this;
    const { status } = this.runtime;
    const { id } = record;
    switch (event.type) {
      case "answering":
        this.noteAnswer(state);
        this.mail.markSeen();
        status.output(id);
        break;
      case "output":
        status.output(id);
        break;
      case "text":
        record.answer = event.text;
        status.wrote(id, state.id + event.messageId, event.partId, event.text);
        break;
      case "stepEnded":
        status.stepEnded(id, event.isWhole ? "stop" : "length");
        break;
      case "toolStarted":
        this.noteAnswer(state);
        status.output(id);
        status.toolStarted(id, state.id + event.callId, event.tool, event.args);
        break;
      case "toolEnded":
        status.toolEnded(id, state.id + event.callId);
        break;
      case "retry":
        status.retryScheduled(id, event.cause, event.nextAt);
        break;
      case "usage":
        record.usage = event.usage;
        void this.saving.request();
        status.spent(id);
        break;
      case "ended":
        state.end = event;
    }
  }
}
