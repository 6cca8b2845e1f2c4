import { print, printJson, UsageError, warn } from "../../api/cli-output.js";
import { formatShortStatus } from "../../delivery/outcome.js";
import { readOptions } from "../../mesh/options.js";
import { sameName } from "../../registry/names.js";
import { Paths } from "../../storage/paths.js";
import { quoteLines, toOneLine } from "../../util/text.js";
import { Live } from "./live.js";
import { formatClock, formatDate, formatRoute } from "./text.js";
import { groupThreads, type Logged, Traffic, toLogKey } from "./traffic.js";

interface LogFlags {
  follow?: boolean;
  grep?: string;
  peer?: string;
  json?: boolean;
}

interface Row extends Logged {
  /** The id of the first message of its thread. */
  thread: string;
  status: string;
}

/** A thread is shown whole if one of its messages matches. */
function selectRows(messages: readonly Logged[], { grep = "", peer }: LogFlags): Row[] {
  const wanted = grep.toLowerCase();
  const matches = ({ id, text, from, to }: Logged): boolean =>
    (id === grep || text.toLowerCase().includes(wanted)) &&
    (peer === undefined || [from, to].some((end) => end.id === peer || sameName(end.name, peer)));
  return groupThreads(messages)
    .filter((thread) => thread.some(matches))
    .flatMap((thread) =>
      thread.map((one) => ({ ...one, thread: thread[0]?.id ?? one.id, status: formatShortStatus(one) })),
    );
}

function formatStatus({ status, reason }: Row): string {
  return reason ? `${status}: ${toOneLine(reason)}` : status;
}

function formatRow(row: Row): string {
  const { id, sentAt, replyTo, text } = row;
  const indent = replyTo === undefined ? "" : "    ";
  const ids = toOneLine(replyTo === undefined ? id : `${id}, in reply to ${replyTo}`, 300);
  const head = `${indent}${formatDate(sentAt)} ${formatClock(sentAt)}  ${formatRoute(row)}  ${ids}  [${formatStatus(row)}]`;
  return `${head}\n${quoteLines(text.replace(/\r?\n$/, ""), indent)}`;
}

async function follow(traffic: Traffic, flags: LogFlags): Promise<void> {
  const shown = new Map<string, string>();
  let isFirst = true;
  const live = new Live(async () => {
    const messages = await traffic.read();
    // The id of a refused message can be used again, so the time is part of the key.
    const toUseKey = (message: Logged): string => `${toLogKey(message)} ${message.sentAt}`;
    const present = new Set(messages.map(toUseKey));
    for (const use of shown.keys()) if (!present.has(use)) shown.delete(use);
    const rows = selectRows(messages, flags);
    if (!isFirst) rows.sort((a, b) => a.sentAt - b.sentAt);
    for (const row of rows) {
      const before = shown.get(toUseKey(row));
      if (before === row.status) continue;
      shown.set(toUseKey(row), row.status);
      if (flags.json) await printJson(row);
      else if (before) await print(`${toOneLine(row.id)} (${formatRoute(row)}) is now [${formatStatus(row)}]`);
      else await print(formatRow(row));
    }
    if (isFirst) warn("Following. Ctrl-C stops.");
    isFirst = false;
  });
  await live.run().finally(traffic.watch(live.refresh));
}

export async function log(flags: LogFlags): Promise<void> {
  if (flags.peer?.trim() === "") throw new UsageError("--peer is empty. Give a name or an id.");
  const paths = new Paths(readOptions({}, process.env).options.storageDir);
  const reported = new Set<string>();
  const traffic = new Traffic(paths, (problem) => {
    if (!reported.has(problem)) warn(`peermesh: ${problem}`);
    reported.add(problem);
  });
  if (flags.follow) {
    await paths.prepare();
    return follow(traffic, flags);
  }
  const messages = await traffic.read();
  const rows = selectRows(messages, flags);
  if (flags.json) return printJson(rows);
  if (rows.length === 0) warn(messages.length === 0 ? "No message has been sent yet." : "No message matches.");
  for (const [index, row] of rows.entries())
    await print(`${index > 0 && row.thread === row.id ? "\n" : ""}${formatRow(row)}`);
}
