/** Prints as JSON what the built copy in `argv[2]` offers. It starts the plugin and the TUI entry on stand-in hosts. */
import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "@babel/parser";
import { tsImport } from "tsx/esm/api";
import { z } from "zod";

const copy = process.argv[2];
const manifest = JSON.parse(readFileSync(join(copy, "package.json"), "utf8"));
const load = (file) => import(pathToFileURL(join(copy, file)).href);
const answer = async (data) => ({ data, response: new Response() });
const mapValues = async (keys, read) => {
  const result = {};
  for (const key of keys) result[key] = await read(key);
  return result;
};

async function readExport(name) {
  const file = manifest.exports[name];
  if (!file.endsWith(".js")) return { file };
  const module = await load(file);
  const declarations = readFileSync(join(copy, file.replace(/\.js$/, ".d.ts")), "utf8");
  const { body } = parse(declarations, { sourceType: "module", plugins: [["typescript", { dts: true }]] }).program;
  const types = body
    .filter(({ type }) => type === "ExportNamedDeclaration")
    .flatMap(({ declaration, specifiers }) => declaration?.id?.name ?? specifiers.map(({ exported }) => exported.name));
  const { id, ...members } = module.default ?? {};
  return { file, values: Object.keys(module), types, id, members: Object.keys(members) };
}

/** Fails if the plugin reports a problem, or cannot answer a call. */
async function runPlugin(toolsets) {
  const directory = join(process.cwd(), `project-${toolsets}`);
  mkdirSync(directory);
  const problems = [];
  const complain = ({ body }) => answer(problems.push(body.message));
  const session = { get: ({ path }) => answer({ id: path.id, title: "A session" }) };
  const client = { app: { log: complain }, tui: { showToast: complain }, session };
  const { default: plugin } = await load(manifest.exports["./server"]);
  const hooks = await plugin.server({ client, directory, worktree: directory }, { toolsets });
  const config = {};
  await hooks.config(config);
  if (toolsets === "all") {
    const context = { sessionID: "ses_one", messageID: "msg_1", directory, abort: new AbortController().signal };
    assert.match(await hooks.tool.list_agents.execute({}, context), /You are "/);
  }
  await hooks.dispose();
  assert.deepEqual(problems, []);
  const tools = await mapValues(Object.keys(hooks.tool), (name) =>
    z.toJSONSchema(z.object(hooks.tool[name].args), { io: "input" }),
  );
  return { tools, commands: Object.keys(config.command) };
}

/** Returns the slash commands that only the terminal offers. */
async function runTui() {
  const commands = [];
  const cleanups = [];
  const registerLayer = (layer) => {
    commands.push(...(layer.commands ?? []).map(({ slashName }) => slashName));
    return () => {};
  };
  await (await load(manifest.exports["./tui"])).default.tui({
    ui: { toast: ({ message }) => assert.fail(message) },
    keymap: { registerLayer },
    tuiConfig: {
      keybinds: new Map(
        ["input.submit", "prompt.autocomplete.next", "prompt.autocomplete.prev"].map((name) => [name, []]),
      ),
    },
    lifecycle: { onDispose: (cleanup) => cleanups.push(cleanup) },
    renderer: { keyInput: new EventEmitter() },
    client: { command: { list: () => answer([]) } },
  });
  for (const cleanup of cleanups) await cleanup?.();
  return commands;
}

/** Takes the program from commander at the moment when it would read the arguments. */
async function readCli() {
  const commands = {};
  const describe = ({ required, variadic, argChoices, defaultValue }) => ({
    required,
    variadic,
    choices: argChoices,
    default: defaultValue,
  });
  const add = (command, name) => {
    const flags = command.options.map((flag) => [
      flag.long,
      { ...describe(flag), required: flag.mandatory, takesValue: flag.required, short: flag.short },
    ]);
    commands[name] = { arguments: { ...command.registeredArguments.map(describe) }, flags: Object.fromEntries(flags) };
    for (const child of command.commands) add(child, `${name} ${child.name()}`);
  };
  // Commander may be bundled. Its program is the emitter that listens for --version.
  const { on } = EventEmitter.prototype;
  EventEmitter.prototype.on = function (event, listener) {
    if (event === "option:version") this.parseAsync = async () => add(this, this.name());
    return on.call(this, event, listener);
  };
  await load(manifest.bin.peermesh);
  return commands;
}

/** The defaults, and which of some sample values each option accepts. */
async function readOptionRules() {
  // A bundle has no file for this module, and the built release has no sources.
  const source = join(copy, "src/mesh/options.ts");
  const { readOptions } = await (existsSync(source) ? tsImport(source, import.meta.url) : load("dist/mesh/options.js"));
  const env = { HOME: "/home/user" };
  const defaults = readOptions({}, env).options;
  const nats = { url: "nats://example.invalid", credsFile: "/creds", machine: "laptop", trust: ["server"] };
  const samples = [
    0,
    1,
    10,
    "10",
    2 ** 20,
    2 ** 31 - 1,
    "accept",
    "auto",
    "hold",
    "refuse",
    "ask",
    "deny",
    "allow",
    "all",
    [],
    nats,
  ];
  return mapValues([...Object.keys(defaults), "name", "nats"], (name) => ({
    default: JSON.stringify(defaults[name]),
    accepts: samples
      .filter((value) => readOptions({ [name]: value }, env).problems.length === 0)
      .map((value) => JSON.stringify(value)),
  }));
}

const { tools, commands } = await runPlugin("all");
const surface = {
  bin: manifest.bin,
  main: manifest.main,
  exports: await mapValues(Object.keys(manifest.exports), readExport),
  options: await readOptionRules(),
  pluginTools: tools,
  toolsets: await mapValues(["mesh", "state", "team", "jobs", "loop"], async (name) =>
    Object.keys((await runPlugin([name])).tools),
  ),
  slashCommands: [...commands, ...(await runTui())],
  cli: await readCli(),
};
console.log(JSON.stringify(surface));
