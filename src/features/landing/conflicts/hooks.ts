import { lstat } from "node:fs/promises";
import type { Editors, FeatureEnv } from "../../../api/feature.js";
import type { ToolObserver } from "../../../api/tool-hooks.js";
import { mailboxId } from "../../../mailbox/id.js";
import type { SendRequest } from "../../../mesh/send-request.js";
import { Registry } from "../../../registry/registry.js";
import type { Peer } from "../../../registry/roster.js";
import { findPrincipal, learnPrincipals } from "../../../sessions/principals.js";
import { settlesWithin } from "../../../util/async.js";
import { makeRoom } from "../../../util/bounded.js";
import { succeeds } from "../../../util/errors.js";
import { cutToBytes } from "../../../util/text.js";

/** After this long the edit returns, and a warning follows as mail. It is less than the time that a hook gets. */
const WAIT_MS = 1500;
/** A peer that was suspended comes back without a change in the registry. */
const ROSTER_AGE_MS = 10_000;
const MAX_NOTES = 10;
const KEPT_EDITS = 256;
const FAULT = "an edit cannot be compared with the other worktrees";

/** An old git fails with its usage text, which does not name the cause. */
async function explainFailure(cause: unknown): Promise<never> {
  const fault = await (await import("../../../project/worktrees/repository.js")).findGitFault();
  throw fault ? new Error(fault, { cause }) : cause;
}

/** Warns both sides when an edit conflicts with the work in another worktree. */
export function observeEdits(env: FeatureEnv, sessions: Editors): ToolObserver {
  /** The files that running edits are about to create. */
  const creating = new Set<string>();
  let warnings: Promise<typeof import("./warn.js")> | undefined;

  let registry: Registry | undefined;
  let roster: { peers: Promise<Peer[]>; at: number } | undefined;

  const listPeers = async (isFresh: boolean): Promise<Peer[]> => {
    const { node } = await sessions.manager();
    registry ??= new Registry(node.paths.registry, env.report);
    const hasChanged = await registry.hasChanged();
    if (isFresh || hasChanged || !roster || Date.now() - roster.at > ROSTER_AGE_MS)
      roster = { peers: node.roster({}), at: Date.now() };
    return roster.peers;
  };

  const send = (sessionId: string, request: SendRequest): Promise<void> =>
    env.guard("a warning of a conflict was not sent", async () => {
      const { localPeer } = await (await sessions.manager()).session(findPrincipal(sessionId));
      const text = cutToBytes(request.text, env.options.maxMessageBytes);
      const { status, detail } = await localPeer.send({ ...request, text, wake: false, report: true });
      if (status === "error" || status === "full") throw new Error(detail);
    });

  const compare = async (sessionId: string, paths: string[], isCreated: boolean): Promise<string[]> => {
    warnings ??= import("./warn.js");
    const [{ warnOfConflicts }] = await Promise.all([
      warnings,
      learnPrincipals(sessionId, (id) => sessions.readAncestry(id)),
    ]);
    const notes = await warnOfConflicts(
      {
        id: mailboxId("session", findPrincipal(sessionId)),
        listPeers,
        tell: (peer, text) => send(sessionId, { to: peer.id, text }),
        guard: (work) => env.guard(FAULT, () => work().catch(explainFailure)),
      },
      paths,
      isCreated,
    );
    const more = notes.length - MAX_NOTES;
    return more > 0 ? [...notes.slice(0, MAX_NOTES), `There are ${more} more such conflicts.`] : notes;
  };

  return {
    async beforeEdit({ paths: [path, ...more] }) {
      // An edit of several paths may be a move.
      if (!path || more.length > 0 || (await succeeds(lstat(path)))) return undefined;
      makeRoom(creating, KEPT_EDITS);
      creating.add(path);
      return undefined;
    },
    async afterEdit({ sessionId, paths }) {
      let notes: string[] = [];
      const comparing = env.guard(FAULT, async () => {
        notes = await compare(sessionId, paths, creating.delete(paths[0] ?? "") && paths.length === 1);
      });
      if (await settlesWithin(comparing, WAIT_MS)) return notes;
      void comparing.then(async () => {
        if (notes.length > 0) await send(sessionId, { toSelf: true, text: notes.join("\n") });
      });
      return [];
    },
  };
}
