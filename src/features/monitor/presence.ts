import { dirname, join } from "node:path";
import { findProject, readBranch } from "../../project/project.js";
import { StateFolder } from "../../project/state-folder.js";
import type { Peer } from "../../registry/roster.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { ignore } from "../../util/errors.js";
import { toOneLine } from "../../util/text.js";
import { filterLive, RESERVATIONS_FILE, readReservations } from "../reservations/store.js";
import { readClaims } from "../state/todos/claims.js";

const NOTE_LENGTH = 80;
const NAMED = 3;

function formatNote(label: string, items: string[]): string[] {
  if (items.length === 0) return [];
  const more = items.length > NAMED ? ` and ${items.length - NAMED} more` : "";
  return [`${label} ${toOneLine(items.slice(0, NAMED).join(", "), NOTE_LENGTH)}${more}`];
}

/**
 * By peer id: the branch of each of these live peers, and the claims and reservations of those in `project`.
 * The files are read while the listing is made. Rejects only if the listing does.
 */
export async function readPresence(listing: Promise<Peer[]> | Peer[], project: string): Promise<Map<string, string[]>> {
  const folder = StateFolder.of(project);
  const unreadable = ignore("notes are optional, and the tools that use the file report its fault");
  // Only the reservations of listed peers are shown, so every owner can count as live.
  const viewer = { sessionId: "", findOtherName: async () => "" };
  const [peers, ownBranch, claims, reserved] = await Promise.all([
    listing,
    readBranch(project),
    folder.then(readClaims).catch(unreadable),
    folder
      .then(readReservations)
      .then((all) => filterLive(all, viewer))
      .catch(unreadable),
  ]);
  const directories = [...new Set(peers.flatMap(({ directory, machine }) => (machine ? [] : directory)))];
  const branches = await Promise.all(
    directories.map(async (one) => (one === project ? ownBranch : readBranch((await findProject(one)).worktree))),
  );
  const listNotes = (peer: Peer): string[] => {
    const branch = peer.machine ? undefined : branches[directories.indexOf(peer.directory)];
    const id = peer.project === project ? (peer.session?.id ?? peer.id) : "";
    const patterns = reserved?.flatMap(({ sessionId, pattern }) => (sessionId === id ? pattern : [])) ?? [];
    return [
      ...formatNote("branch", branch ? [branch] : []),
      ...formatNote("todo", claims?.get(id)?.map((todo) => `${todo.id}: ${todo.content}`) ?? []),
      ...formatNote("reserved", patterns),
    ];
  };
  return new Map(peers.map((peer) => [peer.id, listNotes(peer)]));
}

/** The same for peers of any project. Those of other machines have no notes. */
export async function readAllPresence(peers: readonly Peer[]): Promise<Map<string, string[]>> {
  const local = peers.filter(({ machine }) => !machine);
  const notes = [...new Set(local.map(({ project }) => project))].map(async (project) => {
    const own = local.filter((peer) => peer.project === project);
    return [...((await readPresence(own, project).catch(ignore("its peers are listed without notes"))) ?? [])];
  });
  return new Map((await Promise.all(notes)).flat());
}

/** Calls back when claims or reservations may have changed. A folder that is not there yet is waited for. */
export function watchPresence(project: string, onChange: () => void): () => void {
  const state = join(project, ".opencode", "state");
  const folders = [project, dirname(state), state, dirname(join(state, RESERVATIONS_FILE))];
  const watch = new FolderWatch(
    (folder, name) => {
      const depth = folders.indexOf(folder);
      const isOnTheWay = join(folder, name ?? "") === folders[depth + 1];
      if (isOnTheWay) addAll();
      if (isOnTheWay || (depth >= 2 && name?.endsWith(".json"))) onChange();
    },
    () => {},
  );
  const addAll = (): void => {
    for (const folder of folders) watch.add(folder);
  };
  addAll();
  return () => watch.close();
}
