import type { TypedCommand } from "../../../api/terminal.js";
import type { TuiClient } from "./client.js";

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

export interface KeyHost {
  /** What has the focus, unless a dialog is open. */
  focused(): unknown;
  /** The names of all slash commands, or undefined while they are not known. */
  slashNames(): string[] | undefined;
}

/** What keys do in the host's prompt. Each handler is synchronous, and returns false to leave the key to the host. */
export class PromptKeys {
  /** The prompt's text when the user last moved in the host's list of commands. */
  private browsed: string | undefined;

  constructor(
    private readonly client: TuiClient,
    private readonly host: KeyHost,
  ) {}

  /** The prompt, if it has the focus and is not in shell mode. */
  get prompt(): Prompt | undefined {
    const focused = this.host.focused() as Prompt | null | undefined;
    return focused?.traits?.role === "prompt" && focused.traits.status !== "SHELL" ? focused : undefined;
  }

  enter(): boolean {
    const { prompt, browsed } = this;
    this.browsed = undefined;
    const text = prompt?.plainText ?? "";
    const typed = this.parseCommand(text);
    if (!prompt || !typed || (browsed === text && !/\s/.test(text))) return false;
    if (PASTE_MARK.test(typed.words)) {
      this.client.screen.toast(
        "The pasted text is folded, and only its label would be sent. Delete the label and paste again.",
        "error",
      );
      return true;
    }
    prompt.setText("");
    const isFreeText = this.client.commands.some(({ name, freeText }) => freeText && name === typed.name);
    void this.client.run(typed).then((succeeded) => {
      if (!succeeded && isFreeText && !prompt.isDestroyed && prompt.plainText === "") this.fill(prompt, text);
    });
    return true;
  }

  tab(): boolean {
    const { prompt } = this;
    const [completed] = prompt ? this.client.parts.flatMap((part) => part.complete?.(prompt.plainText) ?? []) : [];
    if (!prompt || completed === undefined) return false;
    this.fill(prompt, completed);
    return true;
  }

  /** After an arrow key Enter means the row that the user has moved to. */
  browse(): false {
    this.browsed = this.prompt?.plainText;
    return false;
  }

  /** The host folds a long paste into a label whose text we cannot read, so we insert free text ourselves. */
  paste(pasted: string): boolean {
    const { prompt } = this;
    if (!prompt || !this.client.parts.some((part) => part.takesPaste?.(prompt.plainText || pasted))) return false;
    prompt.insertText(pasted);
    return true;
  }

  /** The user picked a command with free text from the host's list. An empty prompt is filled with its name. */
  pick(name: string, words = ""): void {
    const { prompt } = this;
    if (!words && prompt?.plainText === "") this.fill(prompt, `/${name} `);
    else void this.client.run({ name, words });
  }

  /** Finds our command in a prompt: by its name, or by a prefix that no other command has. */
  private parseCommand(prompt: string): TypedCommand | undefined {
    const ours = this.client.commandNames;
    const [special] = this.client.parts.flatMap((part) => part.parse?.(prompt) ?? []);
    if (special && ours.includes(special.name)) return special;
    const [, head, words = ""] = /^\s*\/([\w-]+)(?:\s+(.*))?$/s.exec(prompt) ?? [];
    const wanted = head?.toLowerCase();
    if (!wanted) return undefined;
    if (ours.includes(wanted)) return { name: wanted, words };
    const [name, second] = ours.filter((known) => known.startsWith(wanted));
    if (!name || second) return undefined;
    const isShared = this.host.slashNames()?.some((one) => one.toLowerCase().startsWith(wanted) && !ours.includes(one));
    return isShared === false ? { name, words } : undefined;
  }

  private fill(prompt: Prompt, text: string): void {
    prompt.setText(text);
    prompt.gotoBufferEnd();
  }
}
