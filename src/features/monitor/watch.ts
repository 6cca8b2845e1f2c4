import { basename } from "node:path";
import { print } from "../../api/cli-output.js";
import type { CliHost } from "../../api/feature.js";
import { MeshNode } from "../../mesh/node.js";
import { readOptions } from "../../mesh/options.js";
import { findProject } from "../../project/project.js";
import { StateFolder } from "../state/actions.js";
import { Live } from "./live.js";
import { ProjectFeed, type Snapshot } from "./project-feed.js";
import { listPeers, renderLines } from "./watch-view.js";

/** The height of a view that goes to a pipe or a file. */
const PLAIN_ROWS = 100;

interface View {
  show(snapshot: Snapshot, problem: string | undefined): void | Promise<void>;
  close?(): Promise<void>;
}

function createPlainView(project: string): View {
  let printed = "";
  return {
    async show({ peers, todos, reservations, mail }, problem) {
      const heading = [`peermesh watch: ${project}`, ...(problem ? [problem] : [])];
      const text = `${renderLines(heading, [listPeers(peers), todos, reservations, mail], PLAIN_ROWS).join("\n")}\n`;
      if (text !== printed) await print(text);
      printed = text;
    },
  };
}

export async function watch(host: CliHost, { all = false }: { all?: boolean }): Promise<void> {
  const isInteractive = process.stdout.isTTY && process.env.TERM !== "dumb";
  const [{ root }, folder, interactive] = await Promise.all([
    findProject(process.cwd()),
    StateFolder.of(process.cwd()),
    isInteractive ? import("./dashboard.js") : undefined,
  ]);
  let problem: string | undefined;
  let feed: ProjectFeed | undefined;
  let view: View | undefined;
  const live = new Live(async () => {
    const snapshot = await feed?.read();
    if (snapshot) await view?.show(snapshot, problem);
  });
  const report = (latest: string): void => {
    if (latest === problem) return;
    problem = latest;
    live.refresh();
  };
  const options = { ...readOptions({}, process.env).options, nats: undefined };
  const { node, leave } = await MeshNode.join(options, report);
  try {
    const project = basename(root);
    feed = new ProjectFeed({ root, folder, node, all, onChange: live.refresh, report });
    view = interactive
      ? new interactive.Dashboard(all ? "all projects" : project, { node, options, host, report }, live.stop)
      : createPlainView(project);
    await live.run();
  } finally {
    feed?.close();
    await view?.close?.();
    await leave();
  }
}
