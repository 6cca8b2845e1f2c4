import { EventEmitter, once } from "node:events";
import { sameName } from "../registry/names.js";
import { Serial } from "../util/async.js";
import { errorText, ignore } from "../util/errors.js";
import { Frontend, type FrontendOwner } from "./frontend.js";
import type { Session } from "./session.js";

export interface Arrival {
  /** The name that the terminal was started with. */
  name?: string;
  /** The id of the name mailbox that it had before its connection broke. */
  desk?: string;
}

interface TerminalsOwner extends FrontendOwner {
  readonly resumed: Promise<void>;
  readonly isClosing: boolean;
  readonly frontends: Frontend[];
  allSessions(): Session[];
  find(sessionId: string): Session | undefined;
  admitted(sessionId: string): Session | Promise<Session>;
  dismiss(session: Session): void;
}

function hasMailAtHome(frontend: Frontend): boolean {
  return frontend.terminal && !frontend.focus && frontend.mailboxes.some(({ state }) => state.ready.size > 0);
}

/** The terminals of one directory: attaches and detaches them, and follows what each has on screen. */
export class Terminals {
  private readonly arrivals = new Serial();
  private readonly shown = new EventEmitter().setMaxListeners(0);
  /** By terminal: the session that it is moving to. That session may be in focus already, but it gets no mail yet. */
  private readonly entering = new Map<Frontend, string | undefined>();

  constructor(private readonly manager: TerminalsOwner) {}

  /** One at a time, or two that come back together could take each other's name mailboxes. */
  frontend(arrival: Arrival): Promise<Frontend> {
    return this.arrivals.run(() => this.manager.resumed.then(() => this.pickFrontend(arrival)));
  }

  /** A server's first terminal takes over the headless frontend. A service keeps that one only while it has a session. */
  private async pickFrontend({ name, desk }: Arrival): Promise<Frontend> {
    const { manager } = this;
    const { host, options } = manager;
    const frontends = manager.frontends;
    const own = frontends.find(({ terminal, focus }) => !terminal && !(focus && host.service));
    const renames = own && name && !options.name && !sameName(name, own.name) ? name : undefined;
    // An unused frontend may have taken the name mailbox of another terminal, with that one's mail.
    const fits = own && !host.service && (own.focus || (desk ? own.nameMailboxId === desk : !renames));
    if (own && !fits) await this.remove(own);
    const configured = frontends.some((frontend) => sameName(frontend.name, options.name ?? ""))
      ? undefined
      : options.name;
    const frontend =
      own && fits ? own : await Frontend.open(manager, { name: name ?? configured, desk, terminal: true });
    frontend.terminal = true;
    if (frontend !== own) frontends.push(frontend);
    else if (renames && !desk) await frontend.rename(renames).catch((error: unknown) => host.report(errorText(error)));
    await frontend.publish();
    return frontend;
  }

  /** The terminal has closed. A server keeps one frontend; a service keeps neither the frontend nor its sessions. */
  async detach(frontend: Frontend): Promise<void> {
    const { manager } = this;
    const { service } = manager.host;
    if (manager.isClosing) return;
    frontend.screen = undefined;
    if (!service && manager.frontends.length === 1) {
      frontend.terminal = false;
      await frontend.publish();
      return manager.changed();
    }
    const sessions = [...frontend.behind, ...(frontend.focus ? [frontend.focus] : [])];
    await (frontend.focus ? frontend.focus.whilePaused(() => this.remove(frontend)) : this.remove(frontend));
    for (const session of sessions) if (!manager.findFrontend(session)) service?.abandoned.add(session.info.id);
    this.dismissAbandoned();
  }

  /** Mail must start no turn that nobody sees. A turn that runs is left to end, and `ending` is one that just has. */
  dismissAbandoned(ending?: string): void {
    const abandoned = this.manager.host.service?.abandoned;
    if (!abandoned?.size) return;
    for (const session of this.manager.allSessions()) {
      const { id, parent = id } = session.info;
      if (abandoned.has(parent) && (id === ending || session.turn.activity === "idle")) this.manager.dismiss(session);
    }
  }

  /** A terminal shows a session, or its home screen. A look at a child session leaves the name with its parent. */
  async show(frontend: Frontend, sessionId: string | undefined): Promise<void> {
    const { manager } = this;
    const move = async (): Promise<void> => {
      const root = await this.findRoot(sessionId);
      this.entering.set(frontend, root);
      if (root) manager.host.service?.abandoned.delete(root);
      const session = root && (await manager.admitted(root));
      await (session
        ? session.whilePaused(async () => {
            // A first prompt arrives before its terminal reports the session, so the headless frontend has focused on it.
            const drawn = manager.frontends.find((other) => !other.terminal && other.focus === session);
            await drawn?.restoreFocus();
            if (hasMailAtHome(frontend)) session.turn.expectPrompt();
            await frontend.focusOn((await session.handle.acquire()) ? session : undefined);
          })
        : frontend.focusOn(undefined));
      frontend.screen = root;
      manager.changed();
    };
    try {
      await (frontend.focus ? frontend.focus.whilePaused(move) : move());
    } catch (error) {
      frontend.screen = sessionId;
      await frontend.focusOn(undefined);
      throw error;
    } finally {
      const root = this.entering.get(frontend);
      this.entering.delete(frontend);
      if (root) this.shown.emit(root);
    }
  }

  /** A terminal moves from home to a new session just after its first prompt. Resolves once its mail can follow. */
  async waitForTerminal(session: Session, signal: AbortSignal): Promise<void> {
    const isAwaited = !this.manager.findFrontend(session) && this.manager.frontends.some(hasMailAtHome);
    if (isAwaited || [...this.entering.values()].includes(session.info.id))
      await once(this.shown, session.info.id, { signal }).catch(ignore("it only timed out"));
  }

  /** A new session's first prompt may be a terminal's, and then must not take a service's headless name and mail. */
  async waitForClaim(sessionId: string, signal: AbortSignal): Promise<void> {
    const frontends = this.manager.frontends;
    const isOpen =
      frontends.some(({ terminal }) => !terminal) && frontends.some(({ terminal, screen }) => terminal && !screen);
    if (isOpen && !this.manager.find(sessionId))
      await once(this.shown, sessionId, { signal }).catch(ignore("it only timed out"));
  }

  /** The terminal will not open a session for the mail that it has now. */
  keepWaiting(frontend: Frontend): void {
    frontend.declined = frontend.freshMail?.key;
    this.manager.changed();
  }

  /** Waits for the delivery in progress, if any. */
  private async remove(frontend: Frontend): Promise<void> {
    const frontends = this.manager.frontends;
    if (frontend.focus) await frontend.focus.pump();
    if (frontends.includes(frontend)) frontends.splice(frontends.indexOf(frontend), 1);
    await frontend.close();
  }

  private async findRoot(sessionId: string | undefined): Promise<string | undefined> {
    const { manager } = this;
    const info =
      sessionId === undefined ? undefined : (manager.find(sessionId)?.info ?? (await manager.host.describe(sessionId)));
    return info?.parent ? this.findRoot(info.parent) : info?.id;
  }
}
