/** Makes Claude Code, Codex CLI and Gemini CLI workers look like child sessions of the host. */
import { rm } from "node:fs/promises";
import type { Transcript } from "../../delivery/consumer.js";
import type { ChildLocation, ChildSessions } from "../../sessions/child-sessions.js";
import type { AgentHost, SessionInfo } from "../../sessions/host.js";
import { Paths } from "../../storage/paths.js";
import { pause } from "../../util/async.js";
import { nonce } from "../../util/ids.js";
import { getProcessSlot } from "../../util/process-slot.js";
import type { Spending, StatusPort } from "../opencode/status/port.js";
import { findWorkerFolder, readWorker, type WorkerRecord, writeWorker } from "./record.js";
import type { WorkerRuntime } from "./runtime.js";
import type { CliTurn } from "./turn.js";

const ID_PREFIX = "cli_";
const LOAD_MS = 20_000;
const LOOK_MS = 50;

/** By directory. A worker with a worktree belongs to the plugin's instance there. */
const instances = getProcessSlot("cli-workers", () => new Map<string, CliWorkers>());

const isCliWorker = (sessionId: string): boolean => sessionId.startsWith(ID_PREFIX);

/** The CLI workers of one directory. */
export class CliWorkers {
  private readonly turns = new Map<string, CliTurn>();
  private isClosed = false;

  constructor(private readonly runtime: WorkerRuntime) {}

  /** Call it once the features have started. */
  open(): void {
    if (!this.isClosed) instances.set(this.runtime.host.directory, this);
  }

  /** A CLI cannot work without the plugin, so its turn ends here. */
  async close(): Promise<void> {
    this.isClosed = true;
    const { directory } = this.runtime.host;
    if (instances.get(directory) === this) instances.delete(directory);
    await Promise.all([...this.turns.values()].map((turn) => turn.stop("OpenCode has ended, or reloaded its plugins")));
  }

  /** OpenCode deletes a session's children with it, but does not know of these. */
  async followDeletion(parent: string): Promise<void> {
    const workers = [...instances.values()].flatMap((owner) =>
      (owner.runtime.current?.allSessions() ?? []).flatMap(({ info }) =>
        isCliWorker(info.id) && info.parent === parent ? { owner, id: info.id } : [],
      ),
    );
    if (workers.length === 0 || (await this.runtime.host.describe(parent))) return;
    await Promise.all(workers.map(({ owner, id }) => owner.remove(id)));
  }

  extendHost(host: AgentHost): AgentHost {
    return {
      ...host,
      children: this.extendChildren(host.children),
      describe: (id) => (isCliWorker(id) ? this.describe(id) : host.describe(id)),
      transcript: (id) => (isCliWorker(id) ? this.createTranscript(id) : host.transcript(id)),
    };
  }

  extendStatus(port: StatusPort): StatusPort {
    const { listPermissions } = port;
    return {
      readSpending: (id) => (isCliWorker(id) ? this.readSpending(id) : port.readSpending(id)),
      listChildren: async (id) => (isCliWorker(id) ? [] : port.listChildren(id)),
      readAnswer: async (id) => (isCliWorker(id) ? (await this.read(id))?.answer : port.readAnswer(id)),
      listPermissions: listPermissions && (async (id) => (isCliWorker(id) ? [] : listPermissions(id))),
    };
  }

  private get paths(): Paths {
    return new Paths(this.runtime.features.options.storageDir);
  }

  private extendChildren(children: ChildSessions): ChildSessions {
    return {
      ...children,
      checkCli: async (cli) => (await import("./programs.js")).checkPrograms(cli, this.runtime.host.directory),
      create: async (spec) => {
        if (!spec.cli) return children.create(spec);
        const { cli, title, parent, rules } = spec;
        const id = ID_PREFIX + nonce(20);
        await writeWorker(this.paths, { id, cli: cli.name, model: cli.model, title, parent, rules, handed: [] });
        return id;
      },
      start: async (child, prompt, ready) => {
        if (!isCliWorker(child.id)) return children.start(child, prompt, ready);
        const owner = await this.loadOwner(children, child);
        await ready();
        if (!owner) throw new Error("the config there names a release of peermesh that has no `cli`. Commit yours.");
        await owner.startTurn(child.id, prompt);
      },
      interrupt: async (child) =>
        isCliWorker(child.id) ? instances.get(child.directory)?.turns.get(child.id)?.stop() : children.interrupt(child),
      remove: (child) =>
        isCliWorker(child.id) ? (instances.get(child.directory) ?? this).remove(child.id) : children.remove(child),
    };
  }

  private async remove(id: string): Promise<void> {
    await this.turns.get(id)?.stop();
    await rm(findWorkerFolder(this.paths, id), { recursive: true, force: true });
    this.runtime.current?.deleted(id);
  }

  private async loadOwner(children: ChildSessions, child: ChildLocation): Promise<CliWorkers | undefined> {
    if (!instances.has(child.directory)) await children.load(child);
    // OpenCode 2 answers before the plugins of that directory have started.
    for (let waited = 0; !instances.has(child.directory) && waited < LOAD_MS; waited += LOOK_MS) await pause(LOOK_MS);
    return instances.get(child.directory);
  }

  private async read(id: string): Promise<WorkerRecord | undefined> {
    return this.turns.get(id)?.record ?? readWorker(this.paths, id);
  }

  private async describe(id: string): Promise<SessionInfo | undefined> {
    const record = await this.read(id);
    return record && { id, title: record.title, parent: record.parent, busy: this.turns.has(id) };
  }

  private async readSpending(id: string): Promise<Spending | undefined> {
    const record = await this.read(id);
    const { input = 0, output = 0, cost = 0 } = record?.usage ?? {};
    return record && { id, cost, tokens: { input, output, reasoning: 0, cache: { read: 0, write: 0 } } };
  }

  /** A mailbox keeps the text of delivered mail until the model has seen it, so nothing else has to be stored. */
  private createTranscript(id: string): Transcript {
    return {
      store: async (_, bind) => {
        if (!(await this.read(id))) return "gone";
        await bind();
        return "stored";
      },
      wake: () => this.startTurn(id),
    };
  }

  private async startTurn(id: string, task?: string): Promise<void> {
    const [{ CliTurn }, record] = await Promise.all([import("./turn.js"), this.read(id)]);
    const session = this.runtime.find(id);
    if (!record || !session || this.isClosed) throw new Error("the worker has left the mesh.");
    if (this.turns.has(id)) return;
    record.task ??= task;
    const turn = new CliTurn(this.runtime, session, record, this.paths, () => this.turns.delete(id));
    this.turns.set(id, turn);
    turn.start();
  }
}
