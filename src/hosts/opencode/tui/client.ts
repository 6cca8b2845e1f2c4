import { type CommandResult, toErrorResult } from "../../../api/command.js";
import type { Feature } from "../../../api/feature.js";
import type { Screen } from "../../../api/screen.js";
import {
  commandResult,
  type TerminalEnv,
  type TerminalParts,
  type TypedCommand,
  type View,
} from "../../../api/terminal.js";
import { errorText, ignore } from "../../../util/errors.js";
import { makePrintable, toOneLine } from "../../../util/text.js";
import { Connection } from "./client-connection.js";
import { OPENING_LINE } from "./protocol.js";

const TOAST_LINES = 4;

/** Our part of a terminal in any host. It runs commands, and reacts to the view that the server pushes. */
export class TuiClient implements TerminalEnv {
  readonly connection: Connection;
  /** `isAlwaysOn` is false for a feature with a toolset: only the server knows whether that is on. */
  readonly parts: (TerminalParts & { isAlwaysOn: boolean })[] = [];
  view: View | undefined;
  private freshKey: string | undefined;
  private isOpening = false;
  private readonly shownProblems = new Set<string>();

  constructor(
    readonly screen: Screen,
    seek: () => void,
    private readonly onView: (view: View | undefined) => void,
  ) {
    this.connection = new Connection(seek, (view) => this.update(view));
  }

  /** A feature that fails to start is left out, and its commands still run in the server. */
  async start(features: readonly Feature[]): Promise<void> {
    for (const { toolset, startTerminal } of features) {
      try {
        if (startTerminal) this.parts.push({ ...(await startTerminal(this)), isAlwaysOn: !toolset });
      } catch (error) {
        console.warn(`peermesh: a feature cannot start in this terminal: ${errorText(error)}`);
      }
    }
  }

  /** The commands that we take from the prompt. If the server is lost, only free text, which the host must not get. */
  get commandNames(): string[] {
    if (this.view) return this.view.commands;
    const known = this.parts.flatMap(({ commands = [], isAlwaysOn }) => (isAlwaysOn ? commands : []));
    return [...new Set(known.filter(({ freeText }) => freeText || !this.connection.isLost).map(({ name }) => name))];
  }

  get commands(): NonNullable<TerminalParts["commands"]> {
    const all = this.parts.flatMap(({ commands }) => commands ?? []);
    return [...new Map(all.map((command) => [command.name, command])).values()];
  }

  /** Returns whether the command succeeded. Never rejects. */
  async run(command: TypedCommand): Promise<boolean> {
    const owners = this.parts.filter(({ commands }) => commands?.some(({ name }) => name === command.name));
    try {
      for (const owner of owners) {
        const succeeded = await owner.run?.(command);
        if (succeeded !== undefined) return succeeded;
      }
      return await this.show(await this.runOnServer(command));
    } catch (error) {
      return this.toast(toErrorResult(error));
    }
  }

  async runOnServer(command: TypedCommand): Promise<CommandResult> {
    return commandResult.parse(await this.ask("command", { ...command, typed: true }));
  }

  ask(request: string, args: unknown): Promise<unknown> {
    return this.connection.ask(request, args);
  }

  /** Shows a short result in a toast, and a long one on a page. Returns false after the toast of an error. */
  async show(result: CommandResult): Promise<boolean> {
    const { dialogs } = this.screen;
    const [title = "", ...rest] = result.text.split("\n");
    if (!dialogs || !(result.isPage || rest.length >= TOAST_LINES)) return this.toast(result);
    const text = rest.join("\n").replace(/^ {2}/gm, "") || (result.ifEmpty ?? "");
    await dialogs.page({ title: title.replace(/[:.]$/, ""), text });
    return true;
  }

  toast({ text, tone }: CommandResult): boolean {
    this.screen.toast(makePrintable(text), tone);
    return tone !== "error";
  }

  private update(view: View | undefined): void {
    const previous = this.view;
    this.view = view;
    this.onView(view);
    if (!view) return;
    for (const problem of view.problems) {
      if (!this.shownProblems.has(problem)) this.toast({ text: problem, tone: "warning" });
      this.shownProblems.add(problem);
    }
    for (const part of this.parts) part.onView?.(view, previous);
    const { offScreen, fresh } = view;
    if (offScreen && offScreen.key !== previous?.offScreen?.key) {
      const title = toOneLine(offScreen.title, 40);
      this.screen.toast(`"${offScreen.from}" wrote to your session "${title}".\nOpen it with /sessions.`, "info");
    }
    if (fresh && fresh.key !== this.freshKey)
      this.openForMail(fresh.from).catch(ignore("the mail stays in the mailbox until the next prompt"));
    this.freshKey = fresh?.key;
  }

  private async openForMail(from: string): Promise<void> {
    if (this.isOpening) return;
    this.isOpening = true;
    const opened = await this.screen.openSession(OPENING_LINE).catch(ignore("the toast below says that mail waits"));
    this.isOpening = false;
    if (opened || !this.view?.fresh) return;
    this.screen.toast(`"${from}" sent a message. It waits for your next prompt.`, "info");
    await this.ask("decline", null);
  }
}
