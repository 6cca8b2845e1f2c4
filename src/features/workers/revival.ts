/** Brings a session's workers back to the mesh after a restart, when that session is back itself. */
import type { FeatureEnv, Sessions } from "../../api/feature.js";
import type { Entry } from "../../registry/entry.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { DropFolder } from "../../transport/drop-folder.js";
import { Coalesced, pause } from "../../util/async.js";
import { DELETED } from "./aftermath.js";
import type { Stop } from "./life.js";
import type { Lives } from "./lives.js";
import { isGone } from "./reloads.js";
import { landingOrders, supervisors, turns } from "./shared.js";

const LOAD_MS = 60_000;
const LOOK_MS = 100;

/**
 * A worker that owes a report or has mail comes back at once. The others cost nothing until mail comes for them. One
 * whose folder or session is gone is ended from here, because no instance of the plugin can run it.
 */
export class Revival {
  /** By the worker's session id. */
  private readonly dormant = new Map<string, Entry>();
  /** The session ids of those that are open here only to be ended. */
  readonly ending = new Set<string>();
  private readonly watch: FolderWatch;
  private readonly check = new Coalesced(async () => {
    for (const [id, entry] of this.dormant)
      await this.env.guard(`the worker "${entry.name}" cannot be brought back`, () => this.reviveIfDue(id, entry));
  });

  constructor(
    private readonly env: FeatureEnv,
    private readonly sessions: Sessions,
    private readonly lives: Lives,
  ) {
    this.watch = new FolderWatch(() => void this.check.request(), env.report);
  }

  async findWorkers(parent: string): Promise<void> {
    for (const { entry, live } of await (await this.sessions.manager()).node.scan()) {
      const { session, deleted } = entry;
      if (!live && !deleted && session?.worker && session.parent === parent) this.dormant.set(session.id, entry);
    }
    await this.check.request();
  }

  close(): void {
    this.dormant.clear();
    this.watch.close();
  }

  private async reviveIfDue(id: string, entry: Entry): Promise<void> {
    const { node, host } = await this.sessions.manager();
    const { folder, drop } = node.paths.mailbox(entry.id);
    this.watch.add(folder);
    this.watch.add(drop);
    const mail = entry.queued + (await new DropFolder(drop, node.ports.disk).countMail());
    const { directory } = entry;
    const isThere = !(await isGone(directory));
    if ((isThere && mail === 0 && !entry.status?.worker?.report) || !this.dormant.delete(id)) return;
    if (await node.registry.findLiveName(entry.id)) return;
    if (!isThere) return this.end(id, directory, { by: "removal", cause: `its folder ${directory} is gone` });
    const info = await host.describe(id);
    if (!info) return this.end(id, directory, DELETED);
    if (info.archived) return;
    if (!supervisors.has(directory)) await host.children.load({ id, directory });
    // OpenCode 2 answers before the plugins of that directory have started.
    for (let waited = 0; !supervisors.has(directory) && waited < LOAD_MS; waited += LOOK_MS) await pause(LOOK_MS);
    const supervisor = supervisors.get(directory);
    if (!supervisor) throw new Error(`peermesh does not load in ${directory}. Check the config there.`);
    await (await supervisor.sessions?.manager())?.session(id);
  }

  /** Sends the report that it owes, frees what it holds, and drops its mail. */
  private async end(id: string, directory: string, stop: Stop): Promise<void> {
    turns.delete(id);
    landingOrders.delete(id);
    const manager = await this.sessions.manager();
    const worker = await manager.admitted(id);
    worker.directory = directory;
    worker.turn.holdWakes("it has ended for good");
    this.ending.add(id);
    await worker.whilePaused(async () => {
      if (!(await worker.handle.acquire())) return manager.dismiss(worker);
      await this.lives.end(worker, stop).finally(() => worker.markDeleted());
    });
  }
}
