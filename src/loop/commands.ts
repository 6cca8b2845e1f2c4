import { posix } from "node:path";
import { targetDefinition } from "./commands-make.js";
import { manifestOf, nodeCommands, scriptLines, scriptsCalled } from "./commands-node.js";
import { PYTHON_FILES, pythonCommands } from "./commands-python.js";
import type { Tree } from "./tree.js";

/** In the order in which make looks for them. */
const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];
const SUBPROJECT =
  /^(?!(?:examples?|docs?|vendor|fixtures|tests?|node_modules)\/)\w[\w.-]*\/(?:package\.json|Cargo\.toml|go\.mod)$/;
const SHELL_SCRIPT = /[\w./-]+\.(?:sh|bash)\b/g;

export interface RequiredCommand {
  /** Runs as written from the top of the repository. */
  command: string;
  /** Changes when the script behind the command does. */
  definition: string;
}

/** The repository's own checks. A kind of project with no manifest at the top is looked for one folder down. */
export async function requiredCommandsOf(tree: Tree): Promise<RequiredCommand[]> {
  const files = await tree.files();
  const paths = [...files.keys()];
  const nested = paths.filter((path) => SUBPROJECT.test(path));
  const projects = (name: string): string[] =>
    files.has(name) ? [name] : nested.filter((path) => path.endsWith(`/${name}`));
  const packages = paths.filter((path) => /(?:^|\/)package\.json$/.test(path) && !path.includes("node_modules/"));
  const texts = await tree.read([...packages, ...MAKEFILES, ...PYTHON_FILES]);
  const manifest = (path: string) => manifestOf(path, texts.get(path) ?? "{}");
  const makefile = texts.get(MAKEFILES.find((name) => texts.has(name)) ?? "") ?? "";

  /** Adds what a definition leads to in other files: workspaces' scripts, make's targets, shell scripts. */
  async function followed({ command, definition }: RequiredCommand, folder = "."): Promise<RequiredCommand> {
    const parts = [definition];
    const fansOut =
      /--workspaces?\b|\bnpm\b.* -ws?\b|\bpnpm\b.* (?:-r|-F|-C|--recursive)\b|--(?:filter|prefix|cwd|dir)\b|\b(?:cd|turbo|lerna|nx|workspaces?) /;
    for (const path of fansOut.test(definition) ? packages : command.startsWith("make") ? ["package.json"] : []) {
      const own = manifest(path);
      parts.push(...scriptLines(scriptsCalled(definition, own), own).map((line) => `${path} ${line}`));
    }
    for (const [, targets = ""] of definition.matchAll(/\bmake ([^&|;\n]+)/g)) {
      parts.push(...targets.split(/\s+/).flatMap((target) => targetDefinition(makefile, target) ?? []));
    }
    const scriptsIn = (text: string): string[] =>
      (text.match(SHELL_SCRIPT) ?? []).map((path) => posix.join(folder, path));
    const scripts = new Set(scriptsIn(parts.join("\n")));
    for (const script of scripts) {
      const text = (await tree.read([script])).get(script);
      if (text === undefined) continue;
      parts.push(`${script}: ${files.get(script)?.blob}`);
      for (const next of scriptsIn(text)) scripts.add(next);
    }
    return { command, definition: parts.join("\n") };
  }

  const commands: RequiredCommand[] = [];
  for (const path of projects("package.json")) {
    const folder = posix.dirname(path);
    for (const found of nodeCommands(folder, manifest(path), (name) => files.has(name)))
      commands.push(await followed(found, folder));
  }
  const native = [
    ...pythonCommands(paths, texts),
    ...projects("Cargo.toml").map((path) => ({
      command: `cargo test${path.includes("/") ? ` --manifest-path ${path}` : ""}`,
      definition: "",
    })),
    ...projects("go.mod").map((path) => ({
      command: `go${path.includes("/") ? ` -C ${posix.dirname(path)}` : ""} test ./...`,
      definition: "",
    })),
  ];
  const target = ["test", "check"].find((name) => targetDefinition(makefile, name) !== undefined);
  if (!target) return [...commands, ...native];
  const make = await followed({ command: `make ${target}`, definition: targetDefinition(makefile, target) ?? "" });
  // A Makefile knows how this project wants its runner called, and the same tests need not run twice.
  const wrapped = native.filter(({ command }) => {
    const runner = /pytest|cargo|go/.exec(command)?.[0];
    return new RegExp(runner === "pytest" ? "\\b(?:pytest|unittest|tox|nox)\\b" : `\\b${runner}\\b.*test`, "i").test(
      make.definition,
    );
  });
  make.definition = [make.definition, ...wrapped.map(({ definition }) => definition)].join("\n");
  const viaScript = commands.some(({ definition }) => definition.includes(make.command));
  return [...commands, ...native.filter((found) => !wrapped.includes(found)), ...(viaScript ? [] : [make])];
}
