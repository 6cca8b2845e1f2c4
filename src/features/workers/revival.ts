/** Brings a session's workers back to the mesh after a restart, when that session is back itself. */
import { stat } from "node:fs/promises";
import type { FeatureEnv, Sessions } from "../../api/feature.js";
import type { Entry } from "../../registry/entry.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { DropFolder } from "../../transport/drop-folder.js";
import { Coalesced, pause } from "../../util/async.js";
import { tolerate } from "../../util/errors.js";
import { supervisors } from "./shared.js";

const LOAD_MS = 60_000;
const LOOK_MS = 100;

/** A worker that owes a report or has mail comes back at once. The others cost nothing until mail comes for them. */
export class Revival {
  /** By the worker's session id. */
  private readonly dormant = new Map<string, Entry>();
  private readonly watch: FolderWatch;
  private readonly check = new Coalesced(async () => {
    for (const [id, entry] of this.dormant)
      await this.env.guard(`the worker "${entry.name}" cannot be brought back`, () => this.reviveIfDue(id, entry));
  });

  constructor(
    private readonly env: FeatureEnv,
    private readonly sessions: Sessions,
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
    if ((mail === 0 && !entry.status?.worker?.report) || !this.dormant.delete(id)) return;
    if (await node.registry.findLiveName(entry.id)) return;
    const { directory } = entry;
    const [info, isThere] = await Promise.all([host.describe(id), tolerate(stat(directory), "ENOENT", "ENOTDIR")]);
    if (!info || info.archived || !isThere) return;
    if (!supervisors.has(directory)) await host.children.load({ id, directory });
    // OpenCode 2 answers before the plugins of that directory have started.
    for (let waited = 0; !supervisors.has(directory) && waited < LOAD_MS; waited += LOOK_MS) await pause(LOOK_MS);
    const supervisor = supervisors.get(directory);
    if (!supervisor) throw new Error(`peermesh does not load in ${directory}. Check the config there.`);
    await (await supervisor.sessions?.manager())?.session(id);
  }
}
