import { type View, view } from "../../../api/terminal.js";
import { callTarget } from "../../../delivery/connection-pool.js";
import { Link } from "../../../transport/link.js";
import { backOff, waitAtMost } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { getProcessSlot } from "../../../util/process-slot.js";
import type { Address } from "./protocol.js";

const CALL_MS = 20_000;
const CONNECT_WAIT_MS = 5000;
const FIRST_SEEK_MS = 250;
/** After this many tries, about a minute in all, we look for the server only when a command is typed. */
const SEEKS = 8;

/**
 * This terminal's name mailbox in each directory. The terminal asks for the same one when it reconnects, so that
 * terminals do not swap names. It is kept per process, because a host may reload this entry when its server restarts.
 */
const nameMailboxes = getProcessSlot("desks", () => new Map<string | undefined, string | undefined>());

/** A terminal's connection to the plugin in its server. It reconnects by itself after a restart or reload. */
export class Connection {
  private server: { link: Link; target: string } | undefined;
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
    return !this.server && this.seeks > SEEKS / 2;
  }

  get isHome(): boolean {
    return this.screen === null;
  }

  start(): void {
    clearTimeout(this.timer);
    if (this.closed || this.server || this.seeks >= SEEKS) return;
    this.timer = setTimeout(() => this.start(), backOff(this.seeks++, FIRST_SEEK_MS)).unref();
    this.seek();
  }

  connect({ socket, tenant: target, directory }: Address): void {
    if (this.closed || this.server?.target === target) return;
    const link = Link.to(socket, {
      onCall: async (_, args) => {
        if (this.server?.link !== link) return null;
        const pushed = view.parse(args);
        nameMailboxes.set(directory, pushed.desk);
        this.onView(pushed);
        return null;
      },
    });
    const before = this.server;
    this.server = { link, target };
    before?.link.close();
    link.watch(undefined, () => {
      if (this.server?.link !== link) return;
      this.server = undefined;
      if (this.closed) return;
      this.onView(undefined);
      this.timer = setTimeout(() => this.start(), FIRST_SEEK_MS).unref();
    });
    Promise.all([
      this.ask("hello", { name: process.env.PEERMESH_NAME?.trim(), desk: nameMailboxes.get(directory) }),
      this.sendScreen(),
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
    if (this.server) void this.sendScreen();
    else if (this.isLost) this.seek();
  }

  /** The session on screen has only now come to exist in the server. */
  onSessionCreated(sessionId: string): void {
    if (this.server && sessionId === this.screen) void this.sendScreen();
  }

  /** Leaves this server and looks for the one that serves the directory now on screen. */
  switchServer(): void {
    const before = this.server;
    this.server = undefined;
    before?.link.close();
    this.onView(undefined);
    this.seeks = 0;
    this.start();
  }

  async ask(name: string, args: unknown): Promise<unknown> {
    if (!this.server) {
      const connected = new Promise<void>((resolve) => this.waiters.push(resolve));
      this.seek();
      await waitAtMost(CONNECT_WAIT_MS, connected);
    }
    const answer = this.server && (await callTarget(this.server.link, this.server.target, name, args, CALL_MS));
    if (!answer)
      throw new Error(`this terminal cannot reach peermesh in its OpenCode server. Run "peermesh doctor" to see why.`);
    return answer.value;
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    this.server?.link.close();
  }

  private sendScreen(): Promise<unknown> {
    return this.ask("show", this.screen).catch(ignore("it is sent again on the next change of screen or connection"));
  }
}
