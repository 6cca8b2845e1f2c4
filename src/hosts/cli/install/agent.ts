/** Puts the MCP server, the hooks and the allow rules into another agent's user settings, and takes them out. */
import { findAgentCli } from "../../../api/agent-cli.js";
import type { AgentCli } from "../../../api/agent-programs.js";
import { print, warn } from "../../../api/cli-output.js";
import type { Feature } from "../../../api/feature.js";
import { makePrintable } from "../../../util/text.js";
import { describeLayout, type Layout } from "./agent-clis.js";
import { AgentSettings } from "./agent-settings.js";
import { allowTools } from "./approvals.js";
import { updateTrust } from "./codex-trust.js";
import { addHooks, readHooks, removeHooks } from "./hook-entries.js";
import { addServer, removeServer } from "./server-entry.js";
import { type Change, changeSettings } from "./settings-file.js";
import { sortTools } from "./tool-lists.js";

export async function editHooks(settings: AgentSettings, edit: (settings: AgentSettings) => void): Promise<void> {
  const before = readHooks(settings);
  edit(settings);
  if (settings.layout.cli === "codex") await updateTrust(settings, before);
}

async function planInstall(layout: Layout, tools: string[]): Promise<Change[]> {
  const settings = await AgentSettings.read(layout);
  addServer(settings);
  allowTools(settings, tools);
  await editHooks(settings, addHooks);
  return settings.planInstall();
}

async function planUninstall(layout: Layout): Promise<Change[]> {
  const settings = await AgentSettings.read(layout);
  await editHooks(settings, removeHooks);
  // The rules of Codex are part of the server's entry.
  if (layout.cli !== "codex") allowTools(settings, []);
  removeServer(settings);
  return settings.planUninstall();
}

export async function installInAgent(cli: AgentCli, features: readonly Feature[]): Promise<void> {
  const layout = describeLayout(cli);
  const { title, serverFile, hooksFile, approvalsFile } = layout;
  const [{ unasked, asked }, { fault }] = await Promise.all([sortTools(features), findAgentCli(cli)]);
  const changed = await changeSettings(planInstall(layout, unasked));
  const paths = [...new Set([serverFile, hooksFile, approvalsFile])];
  const lines = [
    ...paths.map((path) => `${changed.includes(path) ? "Added to" : "Already in"} ${path}`),
    `Allowed without asking, unless a rule of yours says otherwise: ${unasked.join(", ")}.`,
    `Left to the approval of ${title}: ${asked.join(", ")}.`,
    ...(cli === "codex" ? ["Marked the hooks of peermesh as trusted, and no others."] : []),
    ...(paths.some((path) => changed.includes(path)) ? [`Restart ${title} to load it.`] : []),
  ];
  await print(makePrintable(lines.join("\n")));
  // Only a warning, because an editor or a desktop app may bring its own copy.
  if (fault) warn(`warning: ${fault.text}. ${fault.fix}`);
}

export async function uninstallFromAgent(cli: AgentCli): Promise<void> {
  const layout = describeLayout(cli);
  const changed = (await changeSettings(planUninstall(layout))).filter((path) => path !== layout.receiptFile);
  for (const path of changed) await print(makePrintable(`Removed from ${path}`));
  await print(
    changed.length > 0
      ? `Restart ${layout.title} to unload it. Stored messages are kept.`
      : `The settings of ${layout.title} do not list peermesh.`,
  );
}
