import { findShellSession } from "../../api/agent-shell.js";
import { print, printJson, warn } from "../../api/cli-output.js";
import type { CliHost } from "../../api/feature.js";
import { type ExternalPeer, openExternalPeer } from "../../mesh/external-peer.js";
import { MeshNode } from "../../mesh/node.js";
import { type Options, readOptions } from "../../mesh/options.js";
import type { LocalPeer } from "../../mesh/peer.js";
import type { Peer } from "../../registry/roster.js";
import { errorText } from "../../util/errors.js";
import { makePrintable } from "../../util/text.js";
import { land } from "./land.js";
import { formatResult, type LandResult } from "./result.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface CliContext {
  directory: string;
  options: Options;
  /** Aborts on Ctrl-C. */
  signal: AbortSignal;
  listPeers(): Promise<Peer[]>;
  openSender(): Promise<LocalPeer>;
}

/**
 * Runs a subcommand with access to the mesh. It sends as "cli", like `peermesh send`. With `host`, it has the options
 * of the sessions here, and so sees their storage folder.
 */
export async function withMesh<T>(work: (context: CliContext) => Promise<T>, host?: CliHost): Promise<T> {
  const directory = process.cwd();
  const report = (problem: string): void => warn(`peermesh: ${problem}`);
  const read = (await host?.readPluginOptions(directory)) ?? readOptions({ name: "cli" }, process.env);
  for (const problem of read.problems) report(problem);
  const options = { ...read.options, name: "cli", nats: undefined };
  const { node, leave } = await MeshNode.join(options, report);
  let sender: Promise<ExternalPeer> | undefined;
  const openSender = async (): Promise<LocalPeer> => {
    sender ??= openExternalPeer({ options, directory, report, passing: true });
    return (await sender).localPeer;
  };
  // A check has a process group of its own, which the terminal's signals do not reach. A second signal ends us.
  const stopper = new AbortController();
  const stop = (): void => stopper.abort();
  for (const name of SIGNALS) process.once(name, stop);
  try {
    return await work({ directory, options, signal: stopper.signal, listPeers: () => node.roster({}), openSender });
  } finally {
    for (const name of SIGNALS) process.off(name, stop);
    await Promise.allSettled([sender?.then((peer) => peer.close())]);
    await leave();
  }
}

export async function runLand(
  host: CliHost,
  source: string,
  { json, ...fromCli }: { into?: string; check?: string; json?: boolean },
): Promise<void> {
  const shellSession = findShellSession();
  const result = await withMesh((context) => land({ ...context, source, fromCli, shellSession }), host).catch(
    (error: unknown): LandResult => ({ success: false, status: "blocked", cause: errorText(error) }),
  );
  if (!result.success) process.exitCode = 1;
  await (json ? printJson(result) : print(makePrintable(formatResult(result))));
}
