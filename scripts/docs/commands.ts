/** The reference of the command line, from the definitions that `peermesh --help` shows. */
import type { Argument, Command, Option } from "commander";
import { CLI_GROUPS } from "../../src/api/cli-command.js";
import { features } from "../../src/features/index.js";
import { buildProgram } from "../../src/hosts/cli/program.js";
import { code, plain } from "./markdown.js";

const toSentence = (text: string): string => `${plain(text.charAt(0).toUpperCase() + text.slice(1))}.`;
const listNames = (command: Command): string[] => [
  ...(command.parent ? listNames(command.parent) : []),
  command.name(),
];

function writeInput(term: string, input: Argument | Option): string[] {
  const { description, argChoices, defaultValue } = input;
  const hasDefault = defaultValue !== undefined && String(defaultValue) !== "";
  const parts = [
    description && `${plain(description)}.`,
    "mandatory" in input && input.mandatory && "Required.",
    argChoices && `One of ${argChoices.map(code).join(", ")}.`,
    hasDefault && `Default: ${code(defaultValue)}.`,
  ].filter(Boolean);
  return parts.length > 0 ? [`- ${code(term)}: ${parts.join(" ")}`] : [];
}

function writeCommand(command: Command): string[] {
  if (command.commands.length > 0) return command.commands.flatMap(writeCommand);
  const name = listNames(command).join(" ");
  const example = /^\$ (.+)$/m.exec(command.summary())?.[1];
  if (!example) throw new Error(`"${name}" has no example. Add it with addCliCommand.`);
  const usage = `${name} ${command.usage()}`.replace(" [options]", "");
  const inputs = [
    ...command.registeredArguments.flatMap((argument) => writeInput(argument.name(), argument)),
    ...command.options.flatMap((flag) => (flag.hidden ? [] : writeInput(flag.flags, flag))),
  ];
  return [
    `### ${code(usage)}`,
    toSentence(command.description()) + (example === usage ? "" : ` Example: ${code(example)}`),
    inputs.join("\n"),
  ];
}

export function writeCommands(): string {
  const { commands } = buildProgram(features);
  const headings: string[] = Object.values(CLI_GROUPS);
  const stray = commands.find((command) => !headings.includes(command.helpGroup()));
  if (stray) throw new Error(`"peermesh ${stray.name()}" is in no group. Add it with addCliCommand.`);
  return headings
    .flatMap((heading) => [
      `## ${heading.replace(/:$/, "")}`,
      ...commands.filter((command) => command.helpGroup() === heading).flatMap(writeCommand),
    ])
    .join("\n\n");
}
