import type { MailboxSettings } from "../../src/delivery/mailbox.js";
import { Checks } from "./checks.js";
import { SimDisk } from "./disk.js";
import { SimHost } from "./host.js";
import { SimNetwork } from "./network.js";
import { type Machine, Peer } from "./peer.js";
import type { Random } from "./random.js";
import { Stage } from "./stage.js";
import { Users } from "./users.js";

const DAY_MS = 86_400_000;
const SETTLE_MS = 600_000;
const MAX_STEPS = 200_000;
/** A few of these take a journal past the size at which it is compacted. */
const BULKY_BYTES = 300_000;

/** In half of the seeds nothing can expire, so that a lost message cannot pass for an expired one. */
function settingsOf(random: Random): MailboxSettings {
  const expires = random.chance(0.5);
  const expiry = (): number => (expires ? Math.round(random.spread(200, 20_000)) : DAY_MS);
  return {
    inboundPolicy: random.pick(["accept", "accept", "accept", "auto", "hold"] as const),
    project: "here",
    notices: random.chance(0.5),
    maxQueue: random.pick([3, 50, 50]),
    maxHeld: random.pick([3, 50, 50]),
    heldExpiryMs: expiry(),
    offlineExpiryMs: expiry(),
    maxMessageBytes: 2 * BULKY_BYTES,
    sendRatePerMin: random.pick([8, 1000, 1000, 1000]),
    recvRatePerMin: random.pick([8, 1000, 1000, 1000]),
    maxHops: 8,
    sweepMs: random.pick([2000, 15_000]),
  };
}

/** One seed's story: traffic under faults, then calm until all is settled, then a power cut and the reckoning. */
class World {
  private readonly machine: Machine;
  private readonly checks: Checks;
  private readonly users: Users;
  private readonly peers: Peer[];
  private readonly isBulky: boolean;
  /** Longer texts soon make a journal reserve room. */
  private readonly longestText: number;

  constructor(private readonly stage: Stage) {
    const settings = settingsOf(stage.random);
    stage.trace(() => JSON.stringify(settings));
    this.checks = new Checks(stage, settings);
    this.machine = { stage, checks: this.checks, settings, disk: new SimDisk(stage), network: new SimNetwork(stage) };
    this.users = new Users(stage, this.checks);
    this.isBulky = stage.random.chance(0.03);
    this.longestText = stage.random.pick([40, 3000]);
    const ids = ["session-a", "session-b", "session-c"].slice(0, stage.random.pick([2, 2, 3]));
    this.peers = ids.map(
      (id) => new Peer(id, new SimHost(stage, (post) => this.checks.stored(id, post)), this.machine),
    );
  }

  async play(): Promise<void> {
    const { stage, peers, users } = this;
    const { random, clock } = stage;
    for (const peer of peers) void peer.start();
    await clock.pause(10);
    const longestGap = random.pick([30, 300, 3000]);
    for (let actions = 20 + random.below(30); actions > 0; actions--) {
      await clock.pause(random.spread(0.1, longestGap));
      this.act(random.pick(peers));
    }
    await clock.pause(random.spread(1, 3000));
    stage.calm = true;
    stage.trace(() => "faults stop");
    await this.settle();
    this.cutPower();
    await this.settle();
    for (const [id, { from, to }] of new Map(this.checks.attempts.map((attempt) => [attempt.id, attempt]))) {
      const status = await users.status(this.peer(from), id);
      const recipient = this.peer(to).open?.mailbox.state;
      if (status === undefined || !recipient) return stage.violate(`stuck: the status of ${id} cannot be had`);
      this.checks.finish(id, status, recipient);
    }
  }

  private act(peer: Peer): void {
    const { stage, users } = this;
    const { random } = stage;
    const roll = random.below(100);
    if (roll < 40) {
      const to = random.pick(this.peers.filter((other) => other !== peer)).id;
      for (let burst = random.pick([1, 1, 1, 3]); burst > 0; burst--)
        void users.send(peer, to, this.isBulky && random.chance(0.5) ? BULKY_BYTES : random.below(this.longestText));
    } else if (roll < 46) void users.repeat(peer);
    else if (roll < 62) void users.status(peer);
    else if (roll < 70) void users.decide(peer);
    else if (roll < 74) void users.setPolicy(peer);
    else if (roll < 80) void peer.handOver(this.gap());
    else if (roll < 94) this.doom(peer, roll < 88 ? "kill" : "power cut");
    else if (roll < 98) {
      const ms = Math.round(random.spread(10, 60_000)) * random.pick([1, -1]);
      stage.count(ms > 0 ? "clock ahead" : "clock back", `${ms} ms`);
      stage.clock.jump(ms);
    } else {
      stage.count("undo", peer.id);
      peer.host.inUndo = true;
      stage.clock.after(this.gap(), () => peer.endUndo());
    }
  }

  private doom(peer: Peer, how: "kill" | "power cut"): void {
    const { process } = peer;
    process?.doom(this.stage.random.below(40), () => {
      this.stage.count(how, process.name);
      if (how === "kill") peer.kill(this.gap());
      else this.cutPower();
    });
  }

  private gap(): number {
    return this.stage.calm ? 1 : this.stage.random.spread(0.1, this.stage.random.pick([20, 20, 20_000]));
  }

  private cutPower(): void {
    for (const peer of this.peers) peer.kill(this.gap());
    this.machine.disk.cutPower();
  }

  private async settle(): Promise<void> {
    const { stage, peers } = this;
    const deadline = stage.clock.elapsed + SETTLE_MS;
    for (let wait = 100; ; wait *= 1.5) {
      await stage.clock.pause(wait);
      const busy = peers.flatMap((peer) => this.openBusinessOf(peer));
      if (busy.length === 0) return;
      if (stage.clock.elapsed > deadline) return stage.violate(`stuck: ${busy.join("; ")}`);
      if (this.machine.settings.heldExpiryMs === DAY_MS) for (const peer of peers) void this.users.decide(peer);
      wait = Math.min(wait, 10_000);
    }
  }

  private openBusinessOf({ id, open }: Peer): string[] {
    if (!open) return [`${id} is not open`];
    const { awaited, held, ready, pairs, unseen } = open.mailbox.state;
    const untold = [...pairs.values()].flatMap((pair) => [...pair.untold]);
    const unread = this.stage.hasModels ? unseen : [];
    const business = {
      awaits: awaited,
      holds: held,
      queues: ready.keys(),
      "owes an ack for": untold,
      "has not seen": unread,
    };
    return Object.entries(business).flatMap(([verb, messages]) =>
      [...messages].map((message) => `${id} ${verb} ${message.id}`),
    );
  }

  private peer(id: string): Peer {
    return this.peers.find((peer) => peer.id === id) as Peer;
  }
}

/** Plays one seed, and only one at a time: a rejection that nobody handles is put down to it. */
export async function simulate(seed: number, print?: (line: string) => void): Promise<Stage> {
  const stage = new Stage(seed, print);
  const thrown = (error: unknown): void => stage.violate(`thrown: ${error instanceof Error ? error.stack : error}`);
  let isOver = false;
  process.on("unhandledRejection", thrown);
  void new World(stage).play().then(() => {
    isOver = true;
  });
  await stage.clock.run(() => isOver || stage.violation !== undefined || stage.clock.steps > MAX_STEPS).catch(thrown);
  process.off("unhandledRejection", thrown);
  if (!isOver && !stage.violation) stage.violate(`stuck: no end after ${stage.clock.steps} steps`);
  return stage;
}
