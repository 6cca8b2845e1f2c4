import { type Caller, runCommand } from "../../../api/command.js";
import type { FeatureSet } from "../../../api/feature-set.js";
import { formatSendResult } from "../../../features/messaging/text.js";
import { hasPart, isOnline, type Peer } from "../../../registry/roster.js";
import type { Frontend } from "../../../sessions/frontend.js";
import type { SessionManager } from "../../../sessions/manager.js";
import type { Link } from "../../../transport/link.js";
import { Coalesced, Serial } from "../../../util/async.js";
import { type ArgsOf, type Request, type ResultOf, requests, type View } from "./protocol.js";

const PUSH_MS = 5000;

interface Surroundings {
  manager: SessionManager;
  features: FeatureSet;
  peers(): readonly Peer[];
  notesOf(peerId: string): string[];
  problems(): string[];
  commands(): string[];
}

type Answers = { [Name in Request]: (args: ArgsOf<Name>) => Promise<ResultOf<Name>> };

/** The server's side of one terminal: it carries out its requests and keeps its view current. */
export class TuiConnection {
  private readonly pushing = new Coalesced(() => this.push());
  private readonly showing = new Serial();
  private pushed = "";

  constructor(
    readonly frontend: Frontend,
    private readonly link: Link,
    private readonly around: Surroundings,
  ) {}

  refresh(): void {
    this.pushing.request().catch(() => {});
  }

  async answer(name: string, args: unknown): Promise<unknown> {
    if (!Object.hasOwn(requests, name)) throw new Error(`the server's peermesh has no "${name}". Restart OpenCode.`);
    const answer = this.answers[name as Request] as (args: unknown) => Promise<unknown>;
    // What is typed concerns the session that was on screen at the time.
    if (name !== "show") await this.showing.run(async () => {});
    return answer(requests[name as Request].args.parse(args)).finally(() => this.refresh());
  }

  private readonly answers: Answers = {
    hello: async () => null,
    show: (sessionId) =>
      this.showing
        .run(() => this.around.manager.terminals.show(this.frontend, sessionId ?? undefined))
        .then(() => null),
    command: async ({ name, words }) => {
      const { frontend, around } = this;
      const command = around.features.commands.find((known) => known.name === name);
      if (!command) throw new Error(`the server's peermesh has no /${name}. Restart OpenCode.`);
      await this.attend();
      const caller = async (): Promise<Caller> => ({ frontend, me: frontend.localPeer, problems: around.problems() });
      return runCommand(command, words, { sessionId: frontend.screen, caller });
    },
    send: async ({ to, text }) => {
      await this.attend();
      return formatSendResult(await this.frontend.localPeer.send({ to, text, byPerson: true }));
    },
    held: () => this.frontend.localPeer.held(),
    decide: async ({ key, accept }) => {
      const { localPeer } = this.frontend;
      const chosen = (await localPeer.held()).filter((message) => message.key === key);
      return (await localPeer.decide(accept, chosen)).length > 0;
    },
    decline: async () => {
      this.around.manager.terminals.keepWaiting(this.frontend);
      return null;
    },
  };

  /** The user types here, so a session that is also open elsewhere comes here. */
  private async attend(): Promise<void> {
    const { screen, focus } = this.frontend;
    if (screen && !focus) await this.around.manager.attend(screen).catch(() => {});
  }

  private view(): View {
    const { frontend, around } = this;
    const own = frontend.focus?.handle.mailbox;
    const states = [...(own ? [own] : []), ...frontend.mailboxes].map(({ state }) => state);
    const behind = frontend.behind.flatMap(({ handle }) => handle.mailbox?.state ?? []);
    const isStuck = !frontend.focus || frontend.focus.info.inUndo === true;
    const fresh = frontend.freshMail;
    const others = around
      .peers()
      .filter((peer) => peer.front && isOnline(peer) && !frontend.handles.some(({ id }) => hasPart(peer, id)));
    return {
      name: frontend.name,
      desk: frontend.nameMailboxId,
      commands: around.commands(),
      peers: others.map(({ id, nameBox, name, state, directory, session, queued }) => ({
        to: nameBox,
        name,
        state,
        directory,
        title: session?.title,
        queued,
        notes: around.notesOf(id),
      })),
      held: [...states, ...behind].flatMap(({ held }) => [...held].map(({ key, name }) => ({ key, from: name }))),
      waiting: isStuck ? states.reduce((sum, { ready }) => sum + ready.size, 0) : 0,
      fresh: fresh && { key: fresh.key, from: fresh.name },
      offScreen: frontend.offScreen,
      ...Object.assign(
        {},
        ...around.features.parts.map((part) => frontend.screen && part.describeSession?.(frontend.screen)),
      ),
      problems: around.problems(),
    };
  }

  private async push(): Promise<void> {
    const view = this.view();
    const text = JSON.stringify(view);
    if (text === this.pushed) return;
    this.pushed = "";
    await this.link.call("view", view, PUSH_MS);
    this.pushed = text;
  }
}
