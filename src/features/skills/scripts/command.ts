import { open } from "node:fs/promises";
import { basename, extname } from "node:path";
import { quoteWord } from "../../../util/shell/quote.js";

const SHEBANG_BYTES = 512;
const INTERPRETERS: Record<string, string> = {
  ".py": "python3",
  ".sh": "bash",
  ".bash": "bash",
  ".zsh": "zsh",
  ".js": "node",
  ".mjs": "node",
  ".cjs": "node",
  ".ts": "bun",
  ".rb": "ruby",
  ".pl": "perl",
  ".php": "php",
  ".ps1": "pwsh",
};

const SHELL = /^(ba|da|k|z)?sh$/;

/** Refuses a shell script with CRLF or a byte order mark, which a shell would misread and still run. */
export async function findInterpreter(script: string): Promise<string[]> {
  const file = await open(script);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(SHEBANG_BYTES)).finally(() => file.close());
  const start = buffer.toString("utf8", 0, bytesRead);
  const interpreter = chooseInterpreter(script, start);
  if (SHELL.test(basename(interpreter[0] ?? "")) && /^(\ufeff|\ufffd{2}|.*\r)/.test(start))
    throw new Error(
      `${script} has CRLF line ends or a byte order mark, which a shell misreads. Save it as plain UTF-8 with LF line ends.`,
    );
  return interpreter;
}

function chooseInterpreter(script: string, start: string): string[] {
  const line = /^\ufeff?#!(.*)/.exec(start)?.[1]?.trim();
  if (line) {
    // Without `env` in front, a permission rule such as "python3 *" applies.
    return line.replace(/^\S*\/env\s+(?:-S\s*)?(?=\w[^\s=]*(?:\s|$))/, "").split(/\s+/);
  }
  const known = INTERPRETERS[extname(script).toLowerCase()];
  if (known) return [known];
  throw new Error(
    `nothing says how to run ${basename(script)}. Give it a "#!" line, or one of the extensions ${Object.keys(INTERPRETERS).join(" ")}.`,
  );
}

export function checkWords(words: string[]): string[] {
  const bad = words.findIndex((word) => word.includes("\0"));
  if (bad >= 0) throw new Error(`argument ${bad + 1} has a NUL character. Pass such data in a file.`);
  return words;
}

export function toFlags(args: Record<string, unknown>): string[] {
  return Object.entries(args).flatMap(([key, given]) => {
    if (!/^-{0,2}\w[\w.-]*$/.test(key))
      throw new Error(`${JSON.stringify(key.slice(0, 64))} is no option name. Use letters, digits, "-", "_" and ".".`);
    const flag = key.startsWith("-") ? key : `--${key}`;
    return [given].flat().flatMap((value: unknown) => {
      if (value === false || value === null || value === undefined) return [];
      if (value === true) return [flag];
      const text = typeof value === "object" ? JSON.stringify(value) : String(value);
      if (text.includes("\0")) throw new Error(`the value of ${flag} has a NUL character. Pass such data in a file.`);
      return [flag, text];
    });
  });
}

/** For the permission prompt only. The variables come last, so that they cannot hide the program from a rule. */
export function formatCommand(argv: readonly string[], env: Record<string, unknown>): string {
  const words = argv.map((word) => quoteWord(word));
  return [...words, ...(Object.keys(env).length > 0 ? ["# env", JSON.stringify(env)] : [])].join(" ");
}
