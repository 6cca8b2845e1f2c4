/** Gathers what `watch` shows, again after each change. */
import { dirname, sep } from "node:path";
import { buildRows, type Row, selectPresent } from "../../api/rows.js";
import type { MeshNode } from "../../mesh/node.js";
import { watchPeers } from "../../mesh/peer-watch.js";
import type { Peer } from "../../registry/roster.js";
import { createOtherSessionLookup } from "../../sessions/principals.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { LONGEST_TIMER_MS } from "../../util/async.js";
import { errorText } from "../../util/errors.js";
import { listLiveReservations, RESERVATIONS_FILE } from "../reservations/store.js";
import { type StateFolder, TODOS_FILE } from "../state/actions.js";
import { readAllPresence, watchPresence } from "./presence.js";
import { type Logged, Traffic } from "./traffic.js";
import { listMail, listReservations, readTodos, type Section } from "./watch-view.js";

export interface Snapshot {
  /** Those of the watched projects, offline ones too. */
  peers: Peer[];
  rows: Row[];
  messages: Logged[];
  todos: Section;
  reservations: Section;
  mail: Section;
}

export interface FeedSetup {
  root: string;
  folder: StateFolder;
  node: MeshNode;
  /** The peers and the mail of other projects too. */
  all: boolean;
  onChange(): void;
  report(problem: string): void;
}

/** A file that cannot be read spoils only its own section, until it is fixed. */
function catchFault(title: string, section: Promise<Section>): Promise<Section> {
  return section.catch((error: unknown) => ({ title: `${title}: cannot be read`, rows: [[errorText(error)]] }));
}

/** The folders from `top` down to `file`. */
function listFoldersTo(file: string, top: string): string[] {
  const folder = dirname(file);
  return folder.length > top.length ? [...listFoldersTo(folder, top), folder] : [top];
}

export class ProjectFeed {
  private readonly traffic: Traffic;
  private readonly files: string[];
  private readonly folders: FolderWatch;
  private readonly unwatch: (() => void)[];
  private readonly otherProjects = new Map<string, () => void>();
  private roster: Peer[] | undefined;
  private expiry: NodeJS.Timeout | undefined;

  constructor(private readonly setup: FeedSetup) {
    const { root, folder, node, onChange, report } = setup;
    this.traffic = new Traffic(node.paths, report);
    this.files = [TODOS_FILE, RESERVATIONS_FILE].map((name) => folder.resolvePath(name));
    const names = new Set(this.files.flatMap((file) => file.slice(root.length).split(sep)));
    this.folders = new FolderWatch((_, name) => {
      if (!name || names.has(name)) onChange();
    }, report);
    const onPeers = (peers: Peer[]): void => {
      this.roster = peers;
      onChange();
    };
    this.unwatch = [this.traffic.watch(onChange), watchPeers(node, onPeers)];
  }

  /** Undefined before the first listing of peers, and after `close`. One call at a time. */
  async read(): Promise<Snapshot | undefined> {
    const { root, folder, node, all } = this.setup;
    const { roster } = this;
    if (!roster) return undefined;
    for (const file of this.files) for (const one of listFoldersTo(file, root)) this.folders.add(one);
    const peers = roster.filter(({ project }) => all || project === root);
    const present = selectPresent(peers);
    this.watchOtherProjects(new Set(present.map(({ project }) => project).filter((project) => project !== root)));
    const [messages, notes, todos, reservations] = await Promise.all([
      this.traffic.read(),
      readAllPresence(present),
      catchFault("Todos", readTodos(folder, createOtherSessionLookup(node.registry, []))),
      catchFault("Reservations", this.readReservations()),
    ]);
    if (!this.roster) return undefined;
    const rows = buildRows(present, notes, roster);
    return { peers, rows, messages, todos, reservations, mail: listMail(messages, peers) };
  }

  close(): void {
    this.roster = undefined;
    this.folders.close();
    this.watchOtherProjects(new Set());
    for (const stop of this.unwatch) stop();
  }

  private watchOtherProjects(projects: ReadonlySet<string>): void {
    for (const [project, stop] of this.otherProjects)
      if (!projects.has(project) && this.otherProjects.delete(project)) stop();
    for (const project of projects)
      if (!this.otherProjects.has(project))
        this.otherProjects.set(project, watchPresence(project, this.setup.onChange));
  }

  /** A reservation that runs out writes nothing, so a timer waits for the first. */
  private async readReservations(): Promise<Section> {
    const { folder, node, onChange } = this.setup;
    const findOtherName = createOtherSessionLookup(node.registry, []);
    const reservations = await listLiveReservations({ folder, sessionId: "", findOtherName });
    const now = Date.now();
    const wait = reservations.reduce((least, { expiresAt }) => Math.min(least, expiresAt - now), LONGEST_TIMER_MS);
    clearTimeout(this.expiry);
    this.expiry = setTimeout(onChange, Math.max(wait, 0)).unref();
    return listReservations(reservations);
  }
}
