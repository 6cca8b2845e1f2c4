import { callTarget } from "../../../mesh/node.js";
import { Link } from "../../../transport/link.js";
import { waitAtMost } from "../../../util/async.js";
import { getProcessSlot } from "../../../util/process-slot.js";
import { type Address, type ArgsOf, type Request, type ResultOf, requests, type View, view } from "./protocol.js";

const CALL_MS = 20_000;
const CONNECT_WAIT_MS = 5000;
const FIRST_SEEK_MS = 250;
/** After these, about a minute in all, the server is sought only when a command is typed. */
const SEEKS = 8;

/**
 * This terminal's desk in each directory. It is asked for again after a break, so that terminals do not swap names,
 * and it belongs to the process because a host may load this entry anew when its server comes back.
 */
const nameMailboxes = getProcessSlot("desks", () => new Map<string | undefined, string | undefined>());

/** A terminal's connection to the plugin in its server. It comes back by itself after a restart or reload. */
export class Connection {
  private line: { link: Link; tenant: string } | undefined;
  private screen: string | null = null;
  private waiters: (() => void)[] = [];
  private timer: NodeJS.Timeout | undefined;
  private seeks = 0;
  private closed = false;

  /** `seek` asks the server for its address, which then comes to `connect`. It must not throw. */
  constructor(
    private readonly seek: () => void,
    private readonly onView: (view: View | undefined) => void,
  ) {}

  /** Whether the server has failed to show up for a while. */
  get isLost(): boolean {
    return !this.line && this.seeks > SEEKS / 2;
  }

  get isHome(): boolean {
    return this.screen === null;
  }

  start(): void {
    clearTimeout(this.timer);
    if (this.closed || this.line || this.seeks >= SEEKS) return;
    this.timer = setTimeout(() => this.start(), FIRST_SEEK_MS * 2 ** this.seeks++).unref();
    this.seek();
  }

  connect({ socket, tenant, directory }: Address): void {
    if (this.closed || this.line?.tenant === tenant) return;
    const link = Link.to(socket, {
      onFrame: () => {},
      onCall: async (_, args) => {
        if (this.line?.link !== link) return null;
        const pushed = view.parse(args);
        nameMailboxes.set(directory, pushed.desk);
        this.onView(pushed);
        return null;
      },
    });
    const before = this.line;
    this.line = { link, tenant };
    before?.link.close();
    link.watch(undefined, () => {
      if (this.line?.link !== link) return;
      this.line = undefined;
      if (this.closed) return;
      this.onView(undefined);
      this.timer = setTimeout(() => this.start(), FIRST_SEEK_MS).unref();
    });
    Promise.all([
      this.ask("hello", { name: process.env.PEERMESH_NAME?.trim(), desk: nameMailboxes.get(directory) }),
      this.ask("show", this.screen).catch(() => {}),
    ]).then(
      () => {
        this.seeks = 0;
        for (const waiter of this.waiters.splice(0)) waiter();
      },
      () => link.close(),
    );
  }

  show(sessionId: string | null): void {
    if (sessionId === this.screen) return;
    this.screen = sessionId;
    if (this.line) this.ask("show", sessionId).catch(() => {});
    else if (this.isLost) this.seek();
  }

  /** The session on screen has only now come to exist in the server. */
  created(sessionId: string): void {
    if (this.line && sessionId === this.screen) this.ask("show", sessionId).catch(() => {});
  }

  /** Another server is in charge from now on. The old one hears no more of what is on screen. */
  moveOn(): void {
    const before = this.line;
    this.line = undefined;
    before?.link.close();
    this.onView(undefined);
    this.seeks = 0;
    this.start();
  }

  async ask<Name extends Request>(name: Name, args: ArgsOf<Name>): Promise<ResultOf<Name>> {
    if (!this.line) {
      const connected = new Promise<void>((resolve) => this.waiters.push(resolve));
      this.seek();
      await waitAtMost(CONNECT_WAIT_MS, connected);
    }
    const answer = this.line && (await callTarget(this.line.link, this.line.tenant, name, args, CALL_MS));
    if (!answer)
      throw new Error(`this terminal cannot reach peermesh in its OpenCode server. Run "peermesh doctor" to see why.`);
    return requests[name].result.parse(answer.value) as ResultOf<Name>;
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    this.line?.link.close();
  }
}
