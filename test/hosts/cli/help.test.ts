import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import type { Command } from "commander";
import { CLI_GROUPS } from "../../../src/api/cli-command.js";
import { features } from "../../../src/features/index.js";
import { buildProgram } from "../../../src/hosts/cli/program.js";
import { homeEnv, peermesh } from "../../support/cli.js";
import { scratch } from "../../support/scratch.js";

const listCommands = (parent: Command): Command[] => parent.commands.flatMap((one) => [one, ...listCommands(one)]);
const getPath = (command: Command): string =>
  `${command.parent ? getPath(command.parent) : ""} ${command.name()}`.trim();

function readHelp(command: Command): string {
  let text = "";
  command.configureOutput({ writeOut: (more) => (text += more), getOutHelpWidth: () => 80 }).outputHelp();
  return text;
}

/** Has a shell split the line, and the real program parse it. Returns the command whose action would run. */
function parseLine(line: string): string {
  const words = execFileSync("sh", ["-c", `printf '%s\\0' ${line}`], { encoding: "utf8" }).split("\0");
  const program = buildProgram(features);
  let chosen = "";
  for (const command of listCommands(program).filter(({ commands }) => commands.length === 0)) {
    command.configureOutput({ writeErr() {} }).action(() => {
      chosen = getPath(command);
    });
  }
  program.parse(words.slice(1, -1), { from: "user" });
  return chosen;
}

test("every command has a group, and an example that is a valid use of it", () => {
  for (const command of listCommands(buildProgram(features))) {
    const path = getPath(command);
    assert.ok(Object.values<string>(CLI_GROUPS).includes(command.helpGroup()), `${path} has no group`);
    const example = /\nExample:\n {2}\$ (peermesh .+)\n$/.exec(readHelp(command))?.[1];
    assert.ok(example, `${path} has no example`);
    assert.ok(`${parseLine(example)} `.startsWith(`${path} `), `${example} does not run ${path}`);
    assert.ok(readHelp(command.parent).includes(`$ ${example}\n`), `${example} is not on one line of the list`);
  }
  assert.throws(() => parseLine("peermesh send backend two words"), /too many arguments/);
  assert.throws(() => parseLine("peermesh list --everyone"), /unknown option/);
});

test("--help shows the groups in their order", async (t) => {
  const { code, stdout } = await peermesh(homeEnv(scratch(t)), ["--help"]);
  assert.equal(code, 0);
  assert.deepEqual(stdout.match(/^\S.*:$/gm), ["Options:", ...Object.values(CLI_GROUPS), "Get help:"]);
});
