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

/** What our dialogs need of a host's TUI. All text is printable already. A dialog gives undefined on Esc. */
export interface Screen {
  toast(text: string, tone: "info" | "success" | "warning" | "error"): void;
  /** Absent in a host that has no dialogs; commands then answer in toasts. */
  dialogs?: {
    select<Value>(title: string, hint: string, choices: Choice<Value>[]): Promise<Value | undefined>;
    prompt(title: string, value: string, placeholder?: string): Promise<string | undefined>;
    /** Gives the key that was pressed. */
    page(page: Page): Promise<string | undefined>;
  };
  /** Whether the prompt has the keys and is empty. */
  isFree(): boolean;
  /** At home, submits a fixed line to open a session with the user's agent and model. False if that would disturb. */
  openSession(line: string): Promise<boolean>;
}
