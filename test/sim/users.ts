import { perform } from "../../src/delivery/operations.js";
import type { MessageStatus } from "../../src/delivery/outcome.js";
import { DiskError } from "../../src/delivery/store.js";
import { POLICIES } from "../../src/mailbox/policy.js";
import type { Attempt, Checks } from "./checks.js";
import type { Peer } from "./peer.js";
import type { Stage } from "./stage.js";

/** Any other error is the product's own, and fails the seed. */
function diskTrouble(error: unknown): undefined {
  if (!(error instanceof DiskError) && !String(error).includes("EIO")) throw error;
}

/** What people and agents do, through the operations that the tools use. A session that is not open does nothing. */
export class Users {
  constructor(
    private readonly stage: Stage,
    private readonly checks: Checks,
  ) {}

  async send(from: Peer, to: string, padding: number, id = `m${this.checks.attempts.length}`): Promise<void> {
    if (!from.open) return;
    const attempt = this.checks.begin(id, from.id, to, padding);
    const project = this.stage.random.pick(["here", "here", "elsewhere"]);
    const letter = { name: "peer", project, text: attempt.text, wake: true, hops: 1 };
    this.stage.trace(() => `${from.process?.name} is asked to send ${id} to ${to}`);
    const result = await perform(from.open.mailbox, "send", { id, to, toName: "peer", letter }).catch(
      (error: unknown) => diskTrouble(error) ?? { status: "error" as const, detail: String(error) },
    );
    this.checks.result(attempt, result);
  }

  async repeat(from: Peer): Promise<void> {
    const earlier = this.someSendOf(from);
    if (earlier) await this.send(from, earlier.to, 0, earlier.id);
  }

  async status(from: Peer, id = this.someSendOf(from)?.id): Promise<MessageStatus | null | undefined> {
    if (!from.open || !id) return undefined;
    const judge = this.checks.asking(id);
    const status = await perform(from.open.mailbox, "status", id).catch(diskTrouble);
    if (status !== undefined) judge(status);
    return status;
  }

  async setPolicy({ open, id }: Peer): Promise<void> {
    const policy = this.stage.random.pick([...POLICIES, "accept", "hold"] as const);
    this.stage.trace(() => `${id} is given the policy ${policy}`);
    if (open) await perform(open.mailbox, "setPolicy", policy).catch(diskTrouble);
  }

  /** Accepts or drops held mail: all of it, or a choice, which alone may change the order. */
  async decide(peer: Peer): Promise<void> {
    const { open } = peer;
    const { random } = this.stage;
    const held = open && (await perform(open.mailbox, "held", null).catch(diskTrouble));
    if (!held?.length || !open || peer.open !== open) return;
    const accept = random.chance(0.7);
    const chosen = random.chance(0.7) ? held : held.filter(() => random.chance(0.5));
    const passedOver = new Set<string>();
    for (const message of held) {
      if (!chosen.includes(message)) passedOver.add(message.from.id);
      else if (!accept) this.checks.userChose(message.id, "userDropped");
      else if (passedOver.has(message.from.id)) this.checks.userChose(message.id, "userReordered");
    }
    this.stage.count(accept ? "user accepted" : "user dropped", chosen.map(({ id }) => id).join());
    await perform(open.mailbox, "decide", { accept, keys: chosen.map(({ key }) => key) }).catch(diskTrouble);
  }

  private someSendOf(peer: Peer): Attempt | undefined {
    return this.stage.random.pick(this.checks.attempts.filter(({ from }) => from === peer.id).slice(-6));
  }
}
