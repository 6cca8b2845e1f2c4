/** The host's memory while one job prints 1 GB. PEERMESH_TEST_OPENCODE=2 measures OpenCode 2. */
import { fileURLToPath } from "node:url";
import { residentMiB } from "../features/jobs/setup.js";
import { type Host, VERSION } from "../support/host.js";
import { World } from "../support/world.js";

/** Resident MiB before the job, and at most while it printed. */
export async function flood(host: Host, session: string, bytes: number) {
  const cmd = `yes 'a line of output, of a usual length for a log' | head -c ${bytes}; echo; echo finished`;
  const start = residentMiB(host.pid);
  let peak = start;
  const sampler = setInterval(() => {
    peak = Math.max(peak, residentMiB(host.pid));
  }, 20);
  const started = performance.now();
  try {
    const { output } = JSON.parse(await host.callTool(session, "Bash", { cmd, timeout: 180 }));
    if (!output.endsWith("finished\n")) throw new Error(`The job did not finish: ${output.slice(-200)}`);
    return { start, peak, seconds: (performance.now() - started) / 1000 };
  } finally {
    clearInterval(sampler);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const world = await World.create();
  try {
    const host = await world.host("flood", { options: { toolsets: ["jobs"] } });
    const session = await host.createSession();
    for (const bytes of [1e3, 1e3, 1e8, 1e9]) {
      const { start, peak, seconds } = await flood(host, session, bytes);
      const figures = `${start.toFixed(0)} MiB before, ${peak.toFixed(0)} MiB at most, ${seconds.toFixed(1)} s`;
      console.log(`OpenCode ${VERSION}, ${bytes.toLocaleString("en-US")} bytes: ${figures}`);
    }
  } finally {
    await world.close();
  }
}
