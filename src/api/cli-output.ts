import { makePrintable } from "../util/text.js";

/** Ends the command with status 2. Any other error ends it with 1. */
export class UsageError extends Error {
  override name = "UsageError";
}

/** Resolves once the line has left this process, and rejects if nobody reads it. */
export function print(line: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(`${line}\n`, (error) => (error ? reject(error) : resolve()));
  });
}

/** JSON escapes only some of the characters that a terminal acts on. */
export function printJson(value: unknown): Promise<void> {
  const toEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return print(JSON.stringify(value).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, toEscape));
}

export function warn(text: string): void {
  process.stderr.write(`${makePrintable(text)}\n`);
}

export const JSON_HELP = "print JSON";

/** A subcommand's action whose code is loaded only when it runs. */
export function loadOnUse<Args extends unknown[]>(
  load: () => Promise<(...args: Args) => Promise<void>>,
): (...args: Args) => Promise<void> {
  return async (...args) => (await load())(...args);
}
