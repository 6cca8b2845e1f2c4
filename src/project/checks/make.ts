interface Rule {
  needs: string[];
  recipe: string[];
}

const ASSIGNMENT = /^(?:(?:export|override)\s+)*([\w.-]+)\s*(?::{1,3}|[?+!])?=/;

/** A target's rule, with every rule and variable that it leads to. Undefined if there is no such target. */
export function readTarget(makefile: string, target: string): string | undefined {
  const rules = new Map<string, Rule[]>();
  const variables = new Map<string, string[]>();
  let current: Rule | undefined;
  let block: string[] | undefined;
  for (const raw of makefile.replace(/\\\r?\n\s*/g, " ").split(/\r?\n/)) {
    const line = raw.trim();
    if (!line || line.startsWith("#")) continue;
    const variable = (ASSIGNMENT.exec(line) ?? /^define\s+([\w.-]+)/.exec(line))?.[1];
    const [, names, needs = "", inline] = /^([^:=#]+)::?([^;#]*)(?:;(.*))?/.exec(line) ?? [];
    if (block) {
      block.push(line);
      if (line === "endef") block = undefined;
    } else if (current && (raw.startsWith("\t") || /^(?:ifn?eq|ifn?def|else|endif)\b/.test(line)))
      current.recipe.push(line);
    else if (variable) {
      const lines = [...(variables.get(variable) ?? []), line];
      variables.set(variable, lines);
      if (line.startsWith("define")) block = lines;
      current = undefined;
    } else if (names) {
      current = { needs: needs.match(/\S+/g) ?? [], recipe: inline ? [inline.trim()] : [] };
      for (const name of names.trim().split(/\s+/)) rules.set(name, [...(rules.get(name) ?? []), current]);
    }
  }
  if (!rules.has(target)) return undefined;
  const reached = new Set([target, ".IGNORE", "SHELL", "MAKEFLAGS"]);
  const lines: string[] = [];
  for (const name of reached) {
    const own = (rules.get(name) ?? []).flatMap(({ needs, recipe }) => [`${name}: ${needs.join(" ")}`, ...recipe]);
    const values = variables.get(name) ?? [];
    const text = [...own, ...values].join("\n");
    if (text) lines.push(text);
    const needed = (rules.get(name) ?? []).flatMap(({ needs }) => needs);
    const used = text.match(/(?<=\$[({](?:call )?)[\w.-]+/g) ?? [];
    const calls = [...values, ...(text.match(/(?:\bmake|\$[({]MAKE[)}]) [^&|;\n]*/g) ?? [])];
    for (const word of [...needed, ...used, ...calls.flatMap((call) => call.split(/[\s=]+/))]) reached.add(word);
  }
  return lines.join("\n");
}
