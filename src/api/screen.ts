export type Tone = "info" | "success" | "warning" | "error";

export interface Choice<Value> {
  title: string;
  value: Value;
  description?: string;
  footer?: string;
}

export interface Page {
  title: string;
  text: string;
  /** Keys that close the page with an answer, and what each does. */
  keys?: Record<string, string>;
}

/** Each resolves to undefined on Esc. */
export interface Dialogs {
  select<Value>(title: string, hint: string, choices: Choice<Value>[]): Promise<Value | undefined>;
  prompt(title: string, value: string, placeholder: string): Promise<string | undefined>;
  /** Resolves to the key that was pressed. */
  page(page: Page): Promise<string | undefined>;
}

/** What features may use of a host's TUI. The caller makes all text printable. */
export interface Screen {
  toast(text: string, tone: Tone): void;
  /** Gets the attention of a user who looks elsewhere. With `isQuiet` the host plays no sound for it. */
  notify(text: string, isQuiet: boolean): void;
  /** Puts a session of this terminal's server on screen. Absent if the host has no way to. */
  showSession?(sessionId: string): void;
  /** The terminal's width in cells. */
  columns(): number;
  /** Absent in a host that has no dialogs; commands then answer in toasts. */
  dialogs?: Dialogs;
  /** Whether the prompt has the focus and is empty. */
  isFree(): boolean;
  /** Whether the terminal is at its home screen, with no session. */
  isHome(): boolean;
  /** At home, submits a fixed line to open a session with the user's agent and model. False if the user is busy. */
  openSession(line: string): Promise<boolean>;
}
