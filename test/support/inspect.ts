/** What the system says of a process, through `ps` and `lsof`, which Linux and macOS both have. */
import { spawnSync } from "node:child_process";

/** Both programs exit with 1 when nothing matches, so only a failure to start is an error. */
function readOutput(program: string, ...args: string[]) {
  const { error, stdout } = spawnSync(program, args, { encoding: "utf8", maxBuffer: 2 ** 26 });
  if (error) throw error;
  return stdout.trim();
}

function openFiles(...selection: string[]) {
  let pid = 0;
  return readOutput("lsof", "-nPw", "-Fpn", "-a", ...selection)
    .split("\n")
    .flatMap((line) => {
      if (line.startsWith("p")) pid = Number(line.slice(1));
      return line.startsWith("n") ? [{ pid, name: line.slice(1) }] : [];
    });
}

/** A zombie has ended. */
export const isAlive = (pid: number) => /^[^Z]/.test(readOutput("ps", "-o", "stat=", "-p", `${pid}`));

export const residentMiB = (pid: number) => Number.parseInt(readOutput("ps", "-o", "rss=", "-p", `${pid}`), 10) / 1024;

/** The former paths of the files that it holds open and that have no name any more. */
export const unlinkedFiles = (pid: number) => openFiles("-p", `${pid}`, "+L1").map(({ name }) => name);

export const tcpListeners = (pid: number) => openFiles("-p", `${pid}`, "-iTCP", "-sTCP:LISTEN").map(({ name }) => name);

export const processesIn = (directory: string) =>
  openFiles("-d", "cwd").flatMap(({ pid, name }) => (name.startsWith(directory) ? [pid] : []));
