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
import { checkGit, checkHost } from "./host.js";
import { checkConfig, isInOpenCode } from "./setup.js";
import { checkFolders, PeerChecks } from "./storage.js";

type Checked = Finding & { check: string };

/** A fault that `--fix` has removed. */
interface Fixed {
  check: string;
  text: string;
  done: string;
}

async function examine(features: readonly Feature[]): Promise<Checked[]> {
  const findings: Checked[] = [];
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
  return findings;
}

const findRepair = (finding: Finding) => (finding.level === "ok" ? undefined : finding.repair);

/** Checks again after each round, because one fault can hide another. Each repair runs once at most. */
async function examineAndFix(features: readonly Feature[]): Promise<{ findings: Checked[]; fixed: Fixed[] }> {
  const outcomes = new Map<string, { done: string } | { failure: string }>();
  const tried: Fixed[] = [];
  let findings = await examine(features);
  for (;;) {
    const due = findings.flatMap((finding) => {
      const repair = findRepair(finding);
      return repair && !outcomes.has(repair.key) ? { ...finding, repair } : [];
    });
    if (due.length === 0) break;
    for (const { check, text, repair } of due) {
      const outcome =
        outcomes.get(repair.key) ??
        (await repair.run().then(
          (done) => ({ done }),
          (error: unknown) => ({ failure: errorText(error) }),
        ));
      outcomes.set(repair.key, outcome);
      if ("done" in outcome) tried.push({ check, text, done: outcome.done });
    }
    findings = await examine(features);
  }
  const explain = (finding: Checked): Checked => {
    if (finding.level === "ok" || !finding.repair) return finding;
    const outcome = outcomes.get(finding.repair.key);
    const why = outcome && "failure" in outcome ? `--fix failed: ${outcome.failure}` : "--fix did not help";
    return { ...finding, repair: undefined, mend: `${why.replace(/\.$/, "")}. ${finding.mend}` };
  };
  return {
    findings: findings.map(explain),
    fixed: tried.filter(({ text }) => !findings.some((one) => one.text === text)),
  };
}

function formatRow(level: string, check: string, text: string, more?: string): string {
  return `${level.padEnd(9)}${check.padEnd(9)}${text}${more ? `\n${" ".repeat(18)}${more}` : ""}`;
}

export async function doctor(
  features: readonly Feature[],
  { json, fix }: { json?: boolean; fix?: boolean },
): Promise<void> {
  const { findings, fixed } = fix
    ? await examineAndFix(features)
    : { findings: await examine(features), fixed: undefined };
  const count = (level: Finding["level"]): number => findings.filter((finding) => finding.level === level).length;
  if (count("broken") > 0) process.exitCode = 1;
  if (json) {
    const plain = findings.map((one) => ({ ...one, repair: undefined, fixable: findRepair(one) && true }));
    return printJson({ ok: count("broken") === 0, findings: plain, fixed });
  }
  const fixable = findings.filter(findRepair).length;
  const lines = [
    ...(fixed ?? []).map(({ check, text, done }) => formatRow("fixed", check, text, done)),
    ...findings.map((one) => formatRow(one.level, one.check, one.text, one.level === "ok" ? undefined : one.mend)),
    `${fixed ? `${fixed.length} fixed, ` : ""}${count("broken")} broken, ${pluralize(count("warning"), "warning")}.`,
    ...(fixable > 0 ? [`peermesh doctor --fix can fix ${fixable} of them.`] : []),
  ];
  await print(makePrintable(lines.join("\n")));
}
