import type { Command } from "commander";

/** The groups of commands in `peermesh --help`, in the order in which it shows them. */
export const CLI_GROUPS = {
  setup: "Set up:",
  watch: "Watch and steer:",
  messages: "Send and receive messages:",
  work: "Check and land work:",
  agents: "Connect other agents and machines:",
} as const;

export interface CliCommand {
  name: string;
  group: keyof typeof CLI_GROUPS;
  description: string;
  /** A whole command line. Up to 60 characters fit on one line of the help. */
  example: string;
}

/** Adds a subcommand. The caller gives the result its arguments, flags and action. */
export function addCliCommand(parent: Command, { name, group, description, example }: CliCommand): Command {
  return parent
    .command(name)
    .helpGroup(CLI_GROUPS[group])
    .description(description)
    .summary(`${description}\n$ ${example}`)
    .addHelpText("after", `\nExample:\n  $ ${example}`);
}
