import type { Options } from "../../mesh/options.js";
import type { LocalPeer } from "../../mesh/peer.js";
import { StateFolder } from "../../project/state-folder.js";
import { findOperation } from "../../project/worktrees/move-branch.js";
import { Queue } from "../../project/worktrees/queue.js";
import { type Checkout, findGitFault, Repository } from "../../project/worktrees/repository.js";
import type { Peer } from "../../registry/roster.js";
import { errorText } from "../../util/errors.js";
import { markLanded } from "../state/todos/commits.js";
import { catchUp, clearNeed, findAffected, formatRepair, tell } from "./follow-up.js";
import { commitLeftovers } from "./leftovers.js";
import { chooseCheck, type Made, type MergeRequest, mergeIntoTarget } from "./merge.js";
import { formatPaths, type LandResult, type Outcome } from "./result.js";
import { explainUnknown, findWorkerTree, isInTurn, listWorkerTrees, type WorkerTree } from "./source.js";
import { type News, Untold } from "./untold.js";

export interface LandRequest {
  /** Where the caller is. */
  directory: string;
  /** A worker's name or id, or a branch. */
  source: string;
  /** Only the command line may land a branch that is no worker's, or choose the target and the check. */
  fromCli?: { into?: string; check?: string };
  /** The session whose shell runs the command line, if any. */
  shellSession?: string;
  options: Options;
  signal: AbortSignal;
  /** The peers of this machine, offline ones too. */
  listPeers(): Promise<Peer[]>;
  /** Who tells the worker and the others. It is called only if there is something to tell. */
  openSender(): Promise<LocalPeer>;
  permit?: MergeRequest["permit"];
  /** The worker's turn has just ended, and the caller tells it of a conflict or a failed check. */
  isAutomatic?: boolean;
}

interface Landing {
  repository: Repository;
  branch: string;
  target: string;
  tree: WorkerTree | undefined;
  checkouts: Checkout[];
  untold: Untold;
  /** What the peers have yet to hear, once the work is in the target. */
  news?: News;
}

async function findBranch(checkout: Checkout | undefined, wayOut: string): Promise<string> {
  if (checkout?.branch) return checkout.branch;
  if (!checkout) throw new Error(`no branch is checked out here. ${wayOut}.`);
  const operation = await findOperation(checkout);
  if (operation) throw new Error(`${checkout.path} is in the middle of a ${operation.name}. Finish or abort it first.`);
  throw new Error(`${checkout.path} has a detached HEAD. ${wayOut}.`);
}

async function resolveLanding(request: LandRequest): Promise<Landing> {
  const { source, fromCli } = request;
  const repository = await Repository.open(request.directory);
  const [checkouts, peers] = await Promise.all([repository.listCheckouts(), request.listPeers()]);
  const trees = await listWorkerTrees(checkouts, peers);
  const tree = findWorkerTree(trees, source);
  const own = trees.find(({ checkout }) => checkout.path === repository.here);
  const caller = request.shellSession;
  const isWorkersShell =
    caller !== undefined &&
    (peers.some(({ session }) => session?.worker && session.id === caller) ||
      trees.some(({ record }) => record.sessionId === caller));
  if (isWorkersShell ? tree?.record.sessionId !== caller : own && own !== tree && !fromCli)
    throw new Error("a worker cannot land another's work. Ask your parent to land it.");
  if (isWorkersShell && (fromCli?.check ?? fromCli?.into) !== undefined)
    throw new Error("a worker cannot choose the check or the target. Leave out --check and --into.");
  if (!tree && !(fromCli && (await repository.readBranches(source))[0])) {
    const isUnborn = checkouts.length === 1 && !(await repository.git(["for-each-ref", "--count=1", "refs/heads"]));
    if (isUnborn) throw new Error("this repository has no commit yet, so there is nothing to land.");
    throw explainUnknown(trees, source, fromCli ? "worker or branch" : "worker with a worktree called");
  }
  const branch = tree ? await findBranch(tree.checkout, "Have the worker switch to a branch") : source;
  const here = own === tree && tree ? checkouts[0] : checkouts.find(({ path }) => path === repository.here);
  const target =
    fromCli?.into ??
    tree?.record.target ??
    (await findBranch(here, "Switch to a branch, or name one with peermesh land --into"));
  if (target === branch) throw new Error(`${branch} is the target itself. Name another with peermesh land --into.`);
  if (fromCli?.into !== undefined && !(await repository.readBranches(target))[0])
    throw new Error(`there is no branch ${JSON.stringify(target.slice(0, 100))} to land into. git branch lists them.`);
  return { repository, branch, target, tree, checkouts, untold: new Untold(repository, branch, target) };
}

/** Asks before the queue is entered, so that an open prompt holds up no other landing, and a refusal changes nothing. */
async function askFirst(
  { repository, branch, target }: Landing,
  check: string | undefined,
  permit: MergeRequest["permit"],
): Promise<void> {
  const [old, tip] = await repository.readBranches(target, branch);
  if (!old || !tip) return;
  const files = (await repository.git(["diff", "--name-only", "--no-renames", "-z", `${old}...${tip}`, "--"])).split(
    "\0",
  );
  await permit(files.filter(Boolean), await chooseCheck(repository, check, tip, old));
}

/** The wait for the queue may be long. Leftovers would be committed on the branch that the worker has by then. */
async function refuseIfSwitched({ repository, branch }: Landing, { checkout, record }: WorkerTree): Promise<void> {
  const now = (await repository.listCheckouts()).find(({ path }) => path === checkout.path);
  if (now?.branch !== branch) throw new Error(`"${record.worker}" has left ${branch} meanwhile. Land again.`);
}

async function landInQueue(
  landing: Landing,
  request: LandRequest,
  result: Partial<LandResult>,
  attempt: Attempt,
): Promise<Outcome> {
  const { repository, branch, target, tree, untold } = landing;
  const { options, signal, permit } = request;
  const check = request.fromCli?.check ?? options.landCheck;
  const refuseIfInTurn = async (): Promise<void> => {
    const [now] = tree && !request.isAutomatic ? await listWorkerTrees([tree.checkout], await request.listPeers()) : [];
    if (now && isInTurn(now))
      throw new Error(`"${now.record.worker}" is in mid-turn. Wait for its report, or interrupt it.`);
  };
  await refuseIfInTurn();
  if (permit) await askFirst(landing, check, permit);
  return Queue.run(repository, signal, async (queue) => {
    await refuseIfInTurn();
    if (tree) await refuseIfSwitched(landing, tree);
    const { committed = [], conflicts = [] } = tree?.checkout.gitDir ? await commitLeftovers(queue, tree) : {};
    if (committed.length > 0) result.committed = committed;
    if (conflicts.length > 0) return { status: "conflict", files: conflicts };
    const merge = { branch, target, check, settings: options, signal, permit: permit ?? (async () => {}) };
    let made: Made | undefined;
    const beforeMove = async (checked: Made): Promise<void> => {
      made = checked;
      landing.news = await untold.add(checked);
    };
    const outcome = await mergeIntoTarget(repository, queue, { ...merge, beforeMove });
    if (outcome.status === "already") landing.news = await untold.read();
    if (outcome.status !== "landed" && outcome.status !== "already") return outcome;
    await attempt("the board does not show it", async () =>
      markLanded(await StateFolder.of(repository.root), repository, {
        branch,
        target,
        sessionId: tree?.record.sessionId,
      }),
    );
    if (tree)
      await attempt(`${branch} did not catch up with ${target}`, () =>
        catchUp(repository, queue, branch, target, made),
      );
    return outcome;
  });
}

/** Runs a step whose failure does not change the status. It becomes a warning. */
type Attempt = (what: string, work: () => Promise<unknown>) => Promise<void>;

async function notify(
  { repository, branch, target, tree, checkouts, untold, news }: Landing,
  request: LandRequest,
  result: LandResult,
  attempt: Attempt,
): Promise<void> {
  const maxBytes = request.options.maxMessageBytes;
  const repair = !request.isAutomatic && formatRepair(result);
  const worker = tree?.peer;
  if (repair && worker)
    await attempt("the worker was not told", async () =>
      tell(await request.openSender(), worker.id, repair, { wake: true, maxBytes }),
    );
  if (result.success && worker?.status?.worker?.need)
    await attempt("the worker is still listed as needing the user", () => clearNeed(worker, request.options));
  if (!result.success || !news) return;
  await attempt("not every peer whose files it touches was told", async () => {
    const peers = (await request.listPeers()).filter(({ project }) => project === repository.root);
    const skipped = checkouts.filter((one) => one.branch === target || one.branch === branch).map(({ path }) => path);
    for (const [peer, files] of await findAffected(peers, news, skipped)) {
      const text = `${branch} has landed in ${target}. It changes files that you have changed too: ${formatPaths(files)}. Merge ${target} into your branch before you finish.`;
      const me = await request.openSender();
      if (peer.id !== me.id) await tell(me, peer.id, text, { wake: false, maxBytes });
    }
    await untold.clear();
  });
}

/** Merges a branch into its target if the check passes on the merge. Never rejects: any obstacle is `blocked`. */
export async function land(request: LandRequest): Promise<LandResult> {
  const details: Partial<LandResult> = {};
  const warnings: string[] = [];
  const attempt: Attempt = async (what, work) => {
    await work().catch((error: unknown) => warnings.push(`${what}: ${errorText(error)}`));
  };
  let landing: Landing | undefined;
  let outcome: Outcome;
  try {
    landing = await resolveLanding(request);
    Object.assign(details, { worker: landing.tree?.record.worker, branch: landing.branch, target: landing.target });
    outcome = await landInQueue(landing, request, details, attempt);
  } catch (error) {
    const gitFault = await findGitFault();
    const cause = request.signal.aborted ? "the landing was interrupted." : errorText(error);
    outcome = { status: "blocked", cause: gitFault ? `${gitFault}. Install a current git.` : cause };
  }
  const success = outcome.status === "landed" || outcome.status === "already";
  const result = { success, ...outcome, ...details } as LandResult;
  if (landing) await notify(landing, request, result, attempt);
  return warnings.length > 0 ? { ...result, warnings } : result;
}
