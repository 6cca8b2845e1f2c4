import type { Screen } from "../../../api/screen.js";
import type { TuiClient } from "./client.js";
import { completeRecipient, typedCommand } from "./typed.js";

const PASTE_MARK = /\[Pasted ~\d+ lines?\]/;

/** OpenTUI's text area, as the host marks its prompt. */
export interface Prompt {
  readonly plainText: string;
  readonly isDestroyed: boolean;
  readonly traits?: { role?: string; status?: string };
  setText(text: string): void;
  insertText(text: string): void;
  gotoBufferEnd(): void;
}

interface KeyHost {
  /** What has the focus, unless a dialog is open. */
  focused(): unknown;
  /** The names of all slash commands, or undefined while they are not known. */
  slashNames(): string[] | undefined;
}

/** What keys do in the host's prompt. Each handler is synchronous, and gives false to leave the key to the host. */
export class PromptKeys {
  /** The prompt's text when the user last moved in the host's list of commands. */
  private browsed: string | undefined;

  constructor(
    private readonly terminal: TuiClient,
    private readonly screen: Screen,
    private readonly host: KeyHost,
  ) {}

  /** The prompt, if it has the keys and is not in shell mode. */
  get prompt(): Prompt | undefined {
    const focused = this.host.focused() as Prompt | null | undefined;
    return focused?.traits?.role === "prompt" && focused.traits.status !== "SHELL" ? focused : undefined;
  }

  enter(): boolean {
    const { prompt, browsed } = this;
    this.browsed = undefined;
    const text = prompt?.plainText ?? "";
    const typed = typedCommand(text, this.terminal.commands, () => this.host.slashNames());
    if (!prompt || !typed || (browsed === text && !/\s/.test(text))) return false;
    if (PASTE_MARK.test(typed.words)) {
      this.screen.toast(
        "The pasted text is folded, and only its label would be sent. Delete the label and paste again.",
        "error",
      );
      return true;
    }
    prompt.setText("");
    void this.terminal.run(typed).then((succeeded) => {
      if (!succeeded && ["peers-send", "plan"].includes(typed.name) && !prompt.isDestroyed && prompt.plainText === "")
        this.fill(prompt, text);
    });
    return true;
  }

  tab(): boolean {
    const { prompt } = this;
    const completion =
      prompt && completeRecipient(prompt.plainText, this.terminal.view?.peers.map(({ name }) => name) ?? []);
    if (!prompt || !completion) return false;
    this.fill(prompt, completion.prompt);
    if (completion.matches.length !== 1)
      this.screen.toast(completion.matches.slice(0, 20).join(", ") || "No peer online has such a name.", "info");
    return true;
  }

  /** After an arrow key Enter means the row that the user has moved to. */
  browse(): false {
    this.browsed = this.prompt?.plainText;
    return false;
  }

  /** The host folds a long paste into a label whose text we cannot read, so ours goes in unfolded. */
  paste(pasted: string): boolean {
    const { prompt } = this;
    const text = prompt?.plainText || pasted;
    const isPlan = /^\s*\/plan[\s:]/i.test(text) && this.terminal.commands.includes("plan");
    if (!prompt || !(isPlan || /^\s*\/peers-se(nd?)?\s/i.test(text))) return false;
    prompt.insertText(pasted);
    return true;
  }

  /** The row of a command that takes free text was picked: an empty prompt gets its start. */
  pick(name: string): void {
    const { prompt } = this;
    if (prompt?.plainText === "") this.fill(prompt, `/${name} `);
    else void this.terminal.run({ name, words: "" });
  }

  private fill(prompt: Prompt, text: string): void {
    prompt.setText(text);
    prompt.gotoBufferEnd();
  }
}
