/** Finds the programs that a definition calls. It matches text, since make, just and Task syntax is not valid shell. */
import { posix } from "node:path";

export interface Call {
  text: string;
  /** From the folder in which the script starts. */
  folder: string;
}

const FOLDER_FLAG = /\s(?:-C|--prefix|--cwd|--dir|--directory|--manifest-path)[ =]["']?([^\s"']+)/;

/** The calls whose failure fails the script. `a || true`, `a | tee`, `a; b` and make's `-a` all hide that of `a`. */
export function listDecisiveCalls(script: string): Call[] {
  const calls: Call[] = [];
  for (const raw of script.split("\n")) {
    const line = raw.trim().replace(/\$\([^()]*\)/g, (inner) => inner.replace(/[|;&]/g, " "));
    if (/^@?[-#]/.test(line)) continue;
    let folder = ".";
    const parts = line.replace(/\|\|\s*exit [1-9]\d*/g, "").split(/&&|(?<=;)/);
    for (const [at, text] of parts.entries()) {
      const target = /(?:^|[\s(@])cd\s+["']?([^\s"';]+)/.exec(text)?.[1];
      if (target) folder = posix.join(folder, target, ".");
      if (target || text.includes("|") || /\|\||;\s*\S/.test(parts.slice(at).join(""))) continue;
      const flag = FOLDER_FLAG.exec(text)?.[1]?.replace(/Cargo\.toml$/, "") ?? ".";
      calls.push({ text, folder: posix.join(folder, flag, ".") });
    }
  }
  return calls;
}
