import { AGENT_CLIS } from "../../../api/agent-programs.js";
import { print, printJson } from "../../../api/cli-output.js";
import type { Feature } from "../../../api/feature.js";
import { defaultStorageDir, Paths } from "../../../storage/paths.js";
import type { NatsSettings } from "../../../transport/nats/settings.js";
import { errorText } from "../../../util/errors.js";
import { makePrintable, pluralize } from "../../../util/text.js";
import { checkNats } from "../nats.js";
import { checkAgent } from "./agents.js";
import { broken, type Finding, ok } from "./finding.js";
import { checkConfig, checkGit, checkHost, isInOpenCode } from "./setup.js";
import { checkFolders, PeerChecks } from "./storage.js";

export async function doctor(features: readonly Feature[], { json }: { json?: boolean }): Promise<void> {
  const findings: (Finding & { check: string })[] = [];
  const run = async (check: string, work: () => Promise<Finding[]>): Promise<void> => {
    const found = await work().catch((error: unknown) => [
      broken(`this check could not finish: ${errorText(error)}`, "Make that path usable, and run this again."),
    ]);
    findings.push(...found.map((finding) => ({ check, ...finding })));
  };
  const storageDir = defaultStorageDir(process.env);
  const stores = [storageDir];
  const servers: NatsSettings[] = [];
  for (const cli of AGENT_CLIS) await run(cli, () => checkAgent(cli, features));
  if (findings.length > 0 && !(await isInOpenCode())) {
    await run("config", async () => [ok("OpenCode's config does not list peermesh. To add it, run: peermesh install")]);
  } else {
    const host = await checkHost();
    await run("config", async () => {
      const config = await checkConfig(storageDir, host.major);
      stores.push(...config.otherStores);
      servers.push(...config.servers);
      return config.findings;
    });
    await run("host", async () => [host.finding]);
  }
  await run("git", checkGit);
  await run("nats", () => checkNats(servers));
  for (const store of stores) {
    const paths = new Paths(store);
    const checks = new PeerChecks(paths);
    await run("folders", () => checkFolders(paths));
    await run("peers", () => checks.checkPeers());
    await run("locks", () => checks.checkLocks());
    await run("files", () => checks.checkFiles());
  }

  const count = (level: Finding["level"]): number => findings.filter((finding) => finding.level === level).length;
  if (count("broken") > 0) process.exitCode = 1;
  if (json) return printJson({ ok: count("broken") === 0, findings });
  const rows = findings.map((finding) => {
    const row = `${finding.level.padEnd(9)}${finding.check.padEnd(9)}${finding.text}`;
    return finding.level === "ok" ? row : `${row}\n${" ".repeat(18)}${finding.mend}`;
  });
  const summary = `${count("broken")} broken, ${pluralize(count("warning"), "warning")}.`;
  await print(makePrintable([...rows, summary].join("\n")));
}
