import type { CommandResult } from "../../api/command.js";
import type { Sessions } from "../../api/feature.js";
import { carryOut, checkOrder, formatOutcome, type StopOrder } from "./actions.js";

function parseOrder(text: string): StopOrder {
  const order: StopOrder = { names: [] };
  for (const [word, doubleQuoted, singleQuoted] of text.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)) {
    if (word === "--all") order.all = true;
    else if (word === "--resume") order.resume = true;
    else if (word.startsWith("--"))
      throw new Error(`${JSON.stringify(word.slice(0, 40))} is no flag. Use /peers-stop <name>... | --all | --resume.`);
    else order.names.push(doubleQuoted ?? singleQuoted ?? word);
  }
  return order;
}

export async function runStopCommand(words: string, sessions: Sessions): Promise<CommandResult> {
  const order = parseOrder(words);
  checkOrder(order);
  const { node, options, settings } = await sessions.manager();
  const outcome = await carryOut(order, { node, options, project: settings.project });
  const lines = formatOutcome(outcome, "/peers-stop");
  const stopped = outcome.results.filter((result) => result.stopped).length;
  // A terminal takes the first line of a long result as its title.
  const text = outcome.results.length > 1 ? `${stopped} of ${outcome.results.length} have stopped:\n${lines}` : lines;
  return { text, tone: outcome.success ? "success" : "error" };
}
