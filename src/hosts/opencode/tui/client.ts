import type { Screen } from "../../../api/screen.js";
import { COMMANDS } from "../../../features/messaging/commands.js";
import { formatDuration } from "../../../features/messaging/text.js";
import { PLAN_COMMAND } from "../../../features/plan/command.js";
import { PlanDialogs } from "../../../features/plan/terminal.js";
import { errorText } from "../../../util/errors.js";
import { makePrintable, pluralize, toOneLine } from "../../../util/text.js";
import { Connection } from "./client-connection.js";
import { OPENING_LINE, type View } from "./protocol.js";
import type { Typed } from "./typed.js";

type Dialogs = NonNullable<Screen["dialogs"]>;

const TOAST_LINES = 4;

function toneOf(text: string): "error" | "success" | "warning" | "info" {
  if (/^(error|refused|full):/.test(text)) return "error";
  if (/^(queued|held):/.test(text)) return "warning";
  return /^(delivered|Accepted|Approved|You are now)/.test(text) ? "success" : "info";
}

/** Our part of a terminal, whatever the host: what commands do on screen, and what happens when mail comes. */
export class TuiClient {
  readonly connection: Connection;
  view: View | undefined;
  private readonly plans: PlanDialogs;
  private freshKey: string | undefined;
  private opening = false;
  private readonly told = new Set<string>();

  constructor(
    private readonly screen: Screen,
    seek: () => void,
    private readonly onView: (view: View | undefined) => void,
  ) {
    this.connection = new Connection(seek, (view) => this.update(view));
    this.plans = new PlanDialogs(screen, this.connection, (text) => this.tell(text));
  }

  /** With no server in reach the host's own way is left, for all but free text, which must never go to it. */
  get commands(): string[] {
    return (
      this.view?.commands ??
      COMMANDS.filter(({ freeText }) => freeText || !this.connection.isLost).map(({ name }) => name)
    );
  }

  /** Never rejects. False when it failed, and what was typed is worth keeping. */
  async run({ name, words }: Typed): Promise<boolean> {
    const { dialogs } = this.screen;
    try {
      if (name === PLAN_COMMAND.name) return await this.plans.run(words);
      if (dialogs && words.trim() === "") {
        if (["peers", "list-agents", "peers-send"].includes(name) && this.view?.peers.length)
          return await this.pickPeer(dialogs, this.view);
        if (name === "peers-inbox") return await this.readInbox(dialogs);
      }
      return await this.answer(await this.connection.ask("command", { name, words }));
    } catch (error) {
      return this.tell(`error: ${errorText(error)}`);
    }
  }

  /** Shows a command's result: a short one in a toast, a long one on a page. False if it is an error. */
  async answer(text: string): Promise<boolean> {
    const { dialogs } = this.screen;
    const [title = "", ...rest] = text.split("\n");
    if (!dialogs || !(title.startsWith("Outbox (") || rest.length >= TOAST_LINES)) return this.tell(text);
    await dialogs.page({
      title: title.replace(/[:.]$/, ""),
      text: rest.join("\n").replace(/^ {2}/gm, "") || "Nothing has been sent.",
    });
    return true;
  }

  private tell(text: string): boolean {
    const tone = toneOf(text);
    this.screen.toast(makePrintable(text), tone);
    return tone !== "error";
  }

  private async pickPeer(dialogs: Dialogs, { peers, name }: View): Promise<boolean> {
    const choices = peers.map((peer) => ({
      title: peer.name,
      value: peer,
      description: toOneLine(
        [peer.title && `"${toOneLine(peer.title, 30)}"`, peer.directory].filter(Boolean).join(" · "),
      ),
      footer: `[${peer.state}]${peer.queued > 0 ? ` ${peer.queued} queued` : ""}`,
    }));
    const peer = await dialogs.select(
      `Other Opencode sessions (${peers.length})`,
      `You are "${name}". Pick one to write to.`,
      choices,
    );
    // A message that did not leave comes back, to be changed or copied.
    for (let text: string | undefined = ""; peer; ) {
      text = await dialogs.prompt(`Message to "${peer.name}"`, text);
      if (!text?.trim()) break;
      const result = await this.connection
        .ask("send", { to: peer.to, text })
        .catch((error: unknown) => `error: ${errorText(error)}`);
      if (this.tell(result)) break;
    }
    return true;
  }

  private async readInbox(dialogs: Dialogs): Promise<boolean> {
    let held = await this.connection.ask("held", null);
    if (held.length === 0) return this.tell("No messages are held.");
    while (held.length > 0) {
      const choices = held.map((message) => ({
        title: message.from.name,
        value: message,
        description: toOneLine(message.text, 80),
        footer: `${formatDuration(message.expiresAt - Date.now())} left`,
      }));
      const message = await dialogs.select(`Held (${pluralize(held.length, "message")})`, "Pick one to read.", choices);
      if (!message) break;
      const { from, text, key } = message;
      const answer = await dialogs.page({
        title: `From "${from.name}" (${from.id})`,
        text: makePrintable(text),
        keys: { a: "accept", d: "drop" },
      });
      if (answer) {
        const decided = await this.connection.ask("decide", { key, accept: answer === "a" });
        this.tell(
          decided
            ? `${answer === "a" ? "Accepted" : "Dropped"} the message from "${from.name}".`
            : "error: that message is no longer held.",
        );
      }
      held = await this.connection.ask("held", null);
    }
    return true;
  }

  private update(view: View | undefined): void {
    const offScreenKey = this.view?.offScreen?.key;
    const known = new Set(this.view?.held.map(({ key }) => key));
    this.view = view;
    this.onView(view);
    this.plans.update(view?.plan);
    if (!view) return;
    for (const problem of view.problems) {
      if (!this.told.has(problem)) this.screen.toast(makePrintable(problem), "warning");
      this.told.add(problem);
    }
    const held = view.held.findLast(({ key }) => !known.has(key));
    if (held) this.screen.toast(`"${held.from}" sent a message that is held.\nRead it with /peers-inbox.`, "warning");
    const { offScreen } = view;
    if (offScreen && offScreen.key !== offScreenKey) {
      this.screen.toast(
        `"${offScreen.from}" wrote to your session "${toOneLine(offScreen.title, 40)}".\nOpen it with /sessions.`,
        "info",
      );
    }
    if (view.fresh && view.fresh.key !== this.freshKey) this.receive(view.fresh.from).catch(() => {});
    this.freshKey = view.fresh?.key;
  }

  private async receive(from: string): Promise<void> {
    if (this.opening) return;
    this.opening = true;
    const opened = await this.screen.openSession(OPENING_LINE).catch(() => false);
    this.opening = false;
    if (opened || !this.view?.fresh) return;
    this.screen.toast(`"${from}" sent a message. It waits for your next prompt.`, "info");
    await this.connection.ask("decline", null);
  }
}
