import type { Office } from "../../mesh/office.js";
import type { Seat } from "../../mesh/seat.js";
import { Coalesced, Serial } from "../../mesh/serial.js";
import { hasPart, isOnline, type Peer } from "../../registry/roster.js";
import { COMMANDS, PLAN_COMMAND, runCommand } from "../../tools/commands.js";
import { sendText } from "../../tools/mesh-text.js";
import type { Link } from "../../transport/link.js";
import type { PlanDoor } from "../plan.js";
import { type ArgsOf, type Request, type ResultOf, requests, type View } from "./protocol.js";

const PUSH_MS = 5000;

interface Surroundings {
  office: Office;
  plans: PlanDoor | undefined;
  peers(): readonly Peer[];
  notesOf(peerId: string): string[];
  problems(): string[];
  commands(): string[];
}

type Answers = { [Name in Request]: (args: ArgsOf<Name>) => Promise<ResultOf<Name>> };

/** The server's side of one terminal: it carries out its requests and keeps its view current. */
export class Attendant {
  private readonly pushing = new Coalesced(() => this.push());
  private readonly showing = new Serial();
  private pushed = "";

  constructor(
    readonly seat: Seat,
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
      this.showing.run(() => this.around.office.terminals.show(this.seat, sessionId ?? undefined)).then(() => null),
    command: async ({ name, words }) => {
      const { plans } = this.around;
      if (plans && name === PLAN_COMMAND.name) {
        if (!this.seat.screen) return "error: a plan needs a session, and none could be opened. Try again.";
        await this.attend();
        return plans.command(this.seat.screen, words);
      }
      const command = COMMANDS.find((known) => known.name === name);
      if (!command) throw new Error(`the server's peermesh has no /${name}. Restart OpenCode.`);
      return runCommand(command, words, async () => {
        await this.attend();
        return { seat: this.seat, me: this.seat.member, problems: this.around.problems() };
      });
    },
    send: async ({ to, text }) => {
      await this.attend();
      return sendText(await this.seat.member.send({ to, text, byPerson: true }));
    },
    held: () => this.seat.member.held(),
    decide: async ({ key, accept }) => {
      const { member } = this.seat;
      const chosen = (await member.held()).filter((message) => message.key === key);
      return (await member.decide(accept, chosen)).length > 0;
    },
    decline: async () => {
      this.around.office.terminals.keepWaiting(this.seat);
      return null;
    },
  };

  /** The user types here, so a session that is also open elsewhere comes here. */
  private async attend(): Promise<void> {
    const { screen, focus } = this.seat;
    if (screen && !focus) await this.around.office.attend(screen).catch(() => {});
  }

  private view(): View {
    const { seat, around } = this;
    const own = seat.focus?.endpoint.mailbox;
    const states = [...(own ? [own] : []), ...seat.mailboxes].map(({ state }) => state);
    const behind = seat.behind.flatMap(({ endpoint }) => endpoint.mailbox?.state ?? []);
    const isStuck = !seat.focus || seat.focus.info.inUndo === true;
    const fresh = seat.freshMail;
    const others = around
      .peers()
      .filter((peer) => peer.front && isOnline(peer) && !seat.endpoints.some(({ id }) => hasPart(peer, id)));
    return {
      name: seat.name,
      desk: seat.deskId,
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
      offScreen: seat.offScreen,
      plan: seat.screen ? around.plans?.draftOf(seat.screen) : undefined,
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
