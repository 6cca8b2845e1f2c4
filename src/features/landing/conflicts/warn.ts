/** Finds the peers in other worktrees that an edit conflicts with. */
import { access } from "node:fs/promises";
import { dirname, join } from "node:path";
import { listEditTargets, toTreePath } from "../../../project/edit-paths.js";
import { isOnline, type Peer } from "../../../registry/roster.js";
import { tryRealpath } from "../../../storage/paths.js";
import { makeRoom } from "../../../util/bounded.js";
import { succeeds } from "../../../util/errors.js";
import { claimNews } from "./announced.js";
import { findSuspects, markCreated } from "./screen.js";
import { formatMail, formatNote } from "./text.js";
import { findTree, readSide, type Side, type Tree } from "./trees.js";
import { type Place, Trial } from "./trial.js";

const KEPT_TREES = 1024;

export interface Editor {
  /** Its mailbox. */
  id: string;
  /** Unless `isFresh`, the list may include peers that have died in the last seconds. */
  listPeers(isFresh: boolean): Promise<Peer[]>;
  /** Sends mail that wakes nobody. Must not reject. */
  tell(peer: Peer, text: string): Promise<void>;
  /** Reports a failure instead of rejecting, so that one broken worktree does not hide the others. */
  guard(work: () => Promise<unknown>): Promise<void>;
}

const treesByDirectory = new Map<string, Tree>();

/** A subagent's parent speaks for it. */
function canBeTold(peer: Peer): boolean {
  return isOnline(peer) && (peer.session?.parent === undefined || peer.session.worker === true);
}

/** The repository's other working trees that have live peers. */
async function findOthers(editor: Editor, own: Tree): Promise<Map<Side, Peer[]>> {
  const peers = (await editor.listPeers(false)).filter((peer) => canBeTold(peer) && peer.id !== editor.id);
  const trees = await Promise.all(
    peers.map(({ directory }) => treesByDirectory.get(directory) ?? tryRealpath(directory).then(findTree)),
  );
  const groups = new Map<string, { tree: Tree; members: Peer[] }>();
  for (const [index, peer] of peers.entries()) {
    const tree = trees[index];
    if (!tree || tree.commonDir !== own.commonDir || tree.path === own.path) continue;
    if (!treesByDirectory.has(peer.directory)) makeRoom(treesByDirectory, KEPT_TREES);
    treesByDirectory.set(peer.directory, tree);
    groups.set(tree.path, { tree, members: [...(groups.get(tree.path)?.members ?? []), peer] });
  }
  const others = new Map<Side, Peer[]>();
  const reading = Array.from(groups.values(), ({ tree, members }) =>
    editor.guard(async () => {
      const side = await readSide(tree);
      // A terminal or server that has no session stands for its tree only if nobody else does.
      const agents = members.filter(({ parts }) => parts.some(({ kind }) => kind !== "desk"));
      if (side) others.set(side, agents.length > 0 ? agents : members);
      else for (const { directory } of members) treesByDirectory.delete(directory);
    }),
  );
  await Promise.all(reading);
  return others;
}

async function compareFile(editor: Editor, mine: Side, path: string, others: Map<Side, Peer[]>): Promise<string[]> {
  const screened = await findSuspects(mine, path, [...others.keys()]);
  if (screened.length === 0) return [];
  const live = new Set((await editor.listPeers(true)).filter(isOnline).map(({ id }) => id));
  const listLive = (side: Side): Peer[] => others.get(side)?.filter(({ id }) => live.has(id)) ?? [];
  const suspects = screened.filter(({ side }) => listLive(side).length > 0);
  const notes: string[] = [];
  if (suspects.length === 0) return notes;
  await Trial.run(mine, path, (trial) => {
    const merges = suspects.map((suspect) =>
      editor.guard(async () => {
        const conflict = await trial.merge(suspect);
        if (!conflict) return;
        const { side } = suspect;
        const names: string[] = [];
        const places = new Set<Place>();
        for (const peer of listLive(side)) {
          const news = await claimNews({ trees: [mine, side], peerIds: [editor.id, peer.id] }, conflict, trial);
          if (!news) continue;
          names.push(peer.name);
          for (const place of news.places) places.add(place);
          await editor.tell(peer, formatMail(path, news, mine.path));
        }
        if (names.length > 0) notes.push(formatNote(path, { ...conflict, places: [...places] }, names, side.path));
      }),
    );
    return Promise.all(merges);
  });
  return notes.sort();
}

/**
 * Tells the peers whose work conflicts with these edited files, and returns notes for the editor. The paths are
 * absolute. `isCreated` means that the edit made them from nothing.
 */
export async function warnOfConflicts(editor: Editor, paths: readonly string[], isCreated = false): Promise<string[]> {
  const notes: string[] = [];
  const othersByTree = new Map<string, Map<Side, Peer[]>>();
  for (const file of new Set((await Promise.all(paths.map(listEditTargets))).flat())) {
    const tree = await findTree(dirname(file));
    const path = tree && toTreePath(tree.path, file);
    if (!tree || !path || path.split("/").includes(".git")) continue;
    if (tree.gitDir === tree.commonDir && !(await succeeds(access(join(tree.commonDir, "worktrees"))))) continue;
    const [mine, others] = await Promise.all([readSide(tree), othersByTree.get(tree.path) ?? findOthers(editor, tree)]);
    othersByTree.set(tree.path, others);
    if (!mine || others.size === 0) continue;
    if (isCreated) markCreated(mine, path);
    await editor.guard(async () => notes.push(...(await compareFile(editor, mine, path, others))));
  }
  return notes;
}
