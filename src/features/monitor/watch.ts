import { basename, dirname, sep } from "node:path";
import { print } from "../../api/cli-output.js";
import { MeshNode } from "../../mesh/node.js";
import { readOptions } from "../../mesh/options.js";
import { watchPeers } from "../../mesh/peer-watch.js";
import { findProject } from "../../project/project.js";
import type { Peer } from "../../registry/roster.js";
import { createOtherSessionLookup } from "../../sessions/principals.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { LONGEST_TIMER_MS } from "../../util/async.js";
import { errorText } from "../../util/errors.js";
import { listLiveReservations, RESERVATIONS_FILE } from "../reservations/store.js";
import { StateFolder, TODOS_FILE } from "../state/actions.js";
import { FullScreen } from "./full-screen.js";
import { Live } from "./live.js";
import { Traffic } from "./traffic.js";
import { listMail, listPeers, listReservations, readTodos, renderLines, type Section } from "./watch-view.js";

/** The height of a view that goes to a pipe or a file. */
const PLAIN_ROWS = 100;

/** A file that cannot be read spoils only its own section, until it is fixed. */
function catchFault(title: string, section: Promise<Section>): Promise<Section> {
  return section.catch((error: unknown) => ({ title: `${title}: cannot be read`, rows: [[errorText(error)]] }));
}

/** The folders from `top` down to `file`. */
function listFoldersTo(file: string, top: string): string[] {
  const folder = dirname(file);
  return folder.length > top.length ? [...listFoldersTo(folder, top), folder] : [top];
}

class ProjectView {
  private readonly live = new Live(() => this.update());
  private readonly traffic: Traffic;
  private readonly files: string[];
  private readonly folders: FolderWatch;
  private screen: FullScreen | undefined;
  private peers: Peer[] | undefined;
  private expiry: NodeJS.Timeout | undefined;
  private problem: string | undefined;
  private printed = "";

  constructor(
    private readonly root: string,
    private readonly folder: StateFolder,
    private readonly node: MeshNode,
  ) {
    this.traffic = new Traffic(node.paths, this.report);
    this.files = [TODOS_FILE, RESERVATIONS_FILE].map((name) => folder.resolvePath(name));
    const names = new Set(this.files.flatMap((file) => file.slice(root.length).split(sep)));
    this.folders = new FolderWatch((_, name) => {
      if (!name || names.has(name)) this.live.refresh();
    }, this.report);
  }

  readonly report = (problem: string): void => {
    if (problem === this.problem) return;
    this.problem = problem;
    this.live.refresh();
  };

  async run(): Promise<void> {
    const { refresh, stop } = this.live;
    const unwatchTraffic = this.traffic.watch(refresh);
    const unwatchPeers = watchPeers(this.node, (peers) => {
      this.peers = peers.filter(({ project }) => project === this.root);
      refresh();
    });
    try {
      if (process.stdout.isTTY && process.env.TERM !== "dumb") this.screen = new FullScreen(refresh, stop);
      await this.live.run();
    } finally {
      this.peers = undefined;
      this.screen?.close();
      this.folders.close();
      unwatchPeers();
      unwatchTraffic();
    }
  }

  private async update(): Promise<void> {
    for (const file of this.files) for (const folder of listFoldersTo(file, this.root)) this.folders.add(folder);
    const [messages, todos, reservations] = await Promise.all([
      this.traffic.read(),
      catchFault("Todos", readTodos(this.folder, createOtherSessionLookup(this.node.registry, []))),
      catchFault("Reservations", this.readReservations()),
    ]);
    // There are none before the first listing, and none once the terminal has been given back.
    if (!this.peers) return;
    const sections = [listPeers(this.peers), todos, reservations, listMail(messages, this.peers)];
    const title = `peermesh watch: ${basename(this.root)}${this.screen ? " (q quits)" : ""}`;
    const lines = renderLines(
      this.problem ? [title, this.problem] : [title],
      sections,
      this.screen?.rows ?? PLAIN_ROWS,
    );
    if (this.screen) return this.screen.draw(lines);
    const text = `${lines.join("\n")}\n`;
    if (text !== this.printed) await print(text);
    this.printed = text;
  }

  /** A reservation that runs out writes nothing, so a timer waits for the first. */
  private async readReservations(): Promise<Section> {
    const findOtherName = createOtherSessionLookup(this.node.registry, []);
    const reservations = await listLiveReservations({ folder: this.folder, sessionId: "", findOtherName });
    const now = Date.now();
    const wait = reservations.reduce((least, { expiresAt }) => Math.min(least, expiresAt - now), LONGEST_TIMER_MS);
    clearTimeout(this.expiry);
    this.expiry = setTimeout(this.live.refresh, Math.max(wait, 0)).unref();
    return listReservations(reservations);
  }
}

export async function watch(): Promise<void> {
  const [{ root }, folder] = await Promise.all([findProject(process.cwd()), StateFolder.of(process.cwd())]);
  let view: ProjectView | undefined;
  const { node, leave } = await MeshNode.join(readOptions({}, process.env).options, (problem) => view?.report(problem));
  view = new ProjectView(root, folder, node);
  await view.run().finally(leave);
}
