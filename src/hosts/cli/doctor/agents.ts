/** The checks of Claude Code, Codex CLI and Gemini CLI. They read the user's settings, not a project's. */
import { readFile, stat } from "node:fs/promises";
import { dirname, isAbsolute, join } from "node:path";
import { checkAgentCli } from "../../../api/agent-cli.js";
import type { AgentCli } from "../../../api/agent-programs.js";
import type { Feature } from "../../../api/feature.js";
import { tryRealpath } from "../../../storage/paths.js";
import { decodeText } from "../../../util/encoding.js";
import { errorText, ignore } from "../../../util/errors.js";
import { describeLayout, type Layout } from "../install/agent-clis.js";
import { AgentSettings } from "../install/agent-settings.js";
import { compareHooks, isUnedited, readHooks } from "../install/hook-entries.js";
import { findNode } from "../install/jsonc.js";
import { CLI, findOutdated, NODE, readServerEntry, readStrings } from "../install/server-entry.js";
import { readSettings } from "../install/settings-file.js";
import { sortTools } from "../install/tool-lists.js";
import { checkApprovals } from "./agent-approvals.js";
import { checkCodexTrust } from "./codex-hooks.js";
import { broken, type Finding, ok, warning } from "./finding.js";
import { createAgentRepair } from "./repairs.js";

const QUOTED_WORD = /'((?:[^']|'\\'')*)'(?= )/g;

const reinstall = ({ layout }: AgentSettings): string => `Run: peermesh install ${layout.cli}`;

async function listGone(words: string[]): Promise<string[]> {
  const paths = [...new Set(words.filter((word) => isAbsolute(word)))];
  const found = await Promise.all(paths.map((path) => stat(path).catch(ignore("it is reported as gone"))));
  return paths.filter((_, index) => !found[index]);
}

/** Whether rewriting the settings would not take a copy that exists out of use. */
async function isReplaceable(script: string): Promise<boolean> {
  return (await listGone([script])).length > 0 || (await tryRealpath(script)) === (await tryRealpath(CLI));
}

async function checkEntry(settings: AgentSettings): Promise<Finding[]> {
  const { serverFile } = settings.layout;
  const entry = readServerEntry(settings);
  if (!entry) return [broken(`${serverFile} does not list the server`, reinstall(settings))];
  const [script = ""] = readStrings(entry.args);
  const gone = await listGone([String(entry.command), script]);
  // Any other command is the user's own, such as a sandbox, and a repair would replace it.
  const isNode = entry.command === NODE || /(^|\/)node(js)?$/.test(String(entry.command));
  const repair = isNode && (await isReplaceable(script)) ? createAgentRepair(settings.layout, "server") : undefined;
  const fix = reinstall(settings);
  if (gone.length > 0)
    return gone.map((path) => ({
      ...broken(`the server in ${serverFile} needs ${path}, which does not exist`, fix),
      repair,
    }));
  if ((await tryRealpath(script)) !== (await tryRealpath(CLI))) {
    const text = `${serverFile} starts ${entry.command} ${script}, but you ran another copy of peermesh: ${CLI}`;
    return [warning(text, fix)];
  }
  const outdated = findOutdated(settings);
  if (outdated.length === 0) return [ok(`${serverFile} lists the server`)];
  return [{ ...warning(`the server's settings in ${serverFile} lack ${outdated.join(", ")}`, fix), repair }];
}

async function checkHooks(settings: AgentSettings): Promise<Finding[]> {
  const { hooksFile } = settings.layout;
  const { missing, stale } = compareHooks(settings);
  const words = stale.flatMap(({ handler }) =>
    [...String(handler.command).matchAll(QUOTED_WORD)].map(([, word = ""]) => word.replaceAll("'\\''", "'")),
  );
  const gone = await listGone(words);
  const [served = ""] = readStrings(readServerEntry(settings)?.args);
  const scripts = [served, ...words.filter((word) => word.endsWith("cli.js"))];
  // A user who has none of our hooks may want only the server.
  const isSafe =
    readHooks(settings).some(({ isOurs }) => isOurs) &&
    stale.every((hook) => isUnedited(settings, hook)) &&
    (await Promise.all(scripts.map(isReplaceable))).every(Boolean);
  const repair = isSafe ? createAgentRepair(settings.layout, "hooks") : undefined;
  const fix = reinstall(settings);
  if (gone.length > 0)
    return gone.map((path) => ({
      ...broken(`the hooks in ${hooksFile} need ${path}, which does not exist`, fix),
      repair,
    }));
  if (stale.length > 0)
    return [warning(`our hooks in ${hooksFile} were edited, or come from another release, copy or Node`, fix)];
  if (missing.length === 0) return [ok(`${hooksFile} has the hooks`)];
  const events = [...new Set(missing.map(({ event }) => event))].join(", ");
  return [{ ...broken(`${hooksFile} lacks our hooks for ${events}`, fix), repair }];
}

/** The settings that turn off the server or the hooks. `install` leaves them, because they are the user's choice. */
async function checkSwitches(settings: AgentSettings): Promise<Finding[]> {
  const { cli, serverFile, hooksFile } = settings.layout;
  const faults: Finding[] = [];
  const check = (what: string, file: string, name: string, isOff: (value: unknown) => boolean): void => {
    if (isOff(settings.value(file, ...name.split("."))))
      faults.push(broken(`${name} in ${file} turns off ${what}`, "Change or remove that setting."));
  };
  const isFalse = (value: unknown): boolean => value === false;
  const namesUs = (value: unknown): boolean => readStrings(value).includes("peermesh");
  if (cli === "claude") {
    check("the hooks", hooksFile, "disableAllHooks", (value) => value === true);
    if (namesUs(settings.value(serverFile, "projects", process.cwd(), "disabledMcpServers")))
      faults.push(broken(`${serverFile} turns off the server in this folder`, "Turn it on with /mcp in Claude Code."));
  } else if (cli === "codex") {
    check("the server", serverFile, "mcp_servers.peermesh.enabled", isFalse);
    for (const name of ["features.hooks", "features.codex_hooks"]) check("the hooks", serverFile, name, isFalse);
  } else {
    check("the hooks", hooksFile, "hooksConfig.enabled", isFalse);
    check("the hooks", hooksFile, "hooksConfig.disabled", namesUs);
    check("the server", serverFile, "mcp.excluded", namesUs);
    check(
      "the server",
      serverFile,
      "mcp.allowed",
      (value) => readStrings(value).length > 0 && !namesUs(value) && !readStrings(value).includes("*"),
    );
    const { path, text } = await readSettings(join(dirname(serverFile), "mcp-server-enablement.json"));
    if (isFalse(findNode(text, ["peermesh", "enabled"])?.value))
      faults.push(broken(`${path} turns off the server`, "Run: gemini mcp enable peermesh"));
  }
  return faults;
}

/** For settings that cannot be parsed. */
async function mentionsUs({ serverFile, hooksFile, receiptFile }: Layout): Promise<boolean> {
  const [receipt, ...files] = await Promise.all(
    [receiptFile, serverFile, hooksFile].map((path) => readFile(path).catch(ignore("it then mentions nothing"))),
  );
  return receipt !== undefined || files.some((bytes) => bytes && decodeText(bytes).includes("peermesh"));
}

/** Gives nothing, and starts no program, for an agent whose settings have nothing of ours. */
export async function checkAgent(cli: AgentCli, features: readonly Feature[]): Promise<Finding[]> {
  const layout = describeLayout(cli);
  let settings: AgentSettings;
  try {
    settings = await AgentSettings.read(layout);
  } catch (error) {
    return (await mentionsUs(layout)) ? [broken(errorText(error), "Fix that file in an editor.")] : [];
  }
  if (!readServerEntry(settings) && !readHooks(settings).some(({ isOurs }) => isOurs)) return [];
  const { path, version, fault } = await checkAgentCli(cli, process.cwd());
  // An editor or a desktop app may bring its own copy, and another shell its own key.
  const report = fault?.kind === "missing" || fault?.kind === "loggedOut" ? warning : broken;
  const switches = await checkSwitches(settings);
  const checksTrust = cli === "codex" && switches.length === 0;
  return [
    fault ? report(fault.text, fault.fix) : ok(`${layout.title} ${version ?? "of an unknown version"}`),
    ...(await checkEntry(settings)),
    ...(await checkHooks(settings)),
    ...switches,
    ...(checksTrust ? await checkCodexTrust(settings, !fault || fault.kind === "loggedOut" ? path : undefined) : []),
    ...(await checkApprovals(settings, await sortTools(features))),
  ];
}
