/**
 * Runs under the Bun inside the OpenCode binary, which can open a pseudo-terminal where Node cannot.
 * Standard input carries one order a line, standard output the program's bytes, standard error its pid.
 * When standard input closes, which it does however the test dies, the program's process group is killed.
 */
import { createInterface } from "node:readline";

export type Order = { write: string } | { resize: [columns: number, rows: number] } | { signal: NodeJS.Signals };

const { command, columns, rows } = JSON.parse(process.argv[2]);
const { BUN_BE_BUN: _, ...env } = process.env;
const child = Bun.spawn(command, {
  env,
  terminal: { cols: columns, rows, data: (_terminal, bytes) => process.stdout.write(Buffer.from(bytes)) },
});
process.stderr.write(`${child.pid}\n`);

function killAll() {
  try {
    process.kill(-child.pid, "SIGKILL");
  } catch {}
  child.kill("SIGKILL");
}

process.stdout.on("error", killAll);
createInterface({ input: process.stdin })
  .on("line", (line) => {
    const order: Order = JSON.parse(line);
    if ("write" in order) child.terminal.write(order.write);
    else if ("signal" in order) child.kill(order.signal);
    else {
      child.terminal.resize(...order.resize);
      child.kill("SIGWINCH");
    }
  })
  .on("close", killAll);

const status = await child.exited;
killAll();
process.exit(status);
