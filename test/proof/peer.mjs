/** A library user on the built package, which starts faster than the sources do. It logs each message that it gets. */
import { appendFileSync } from "node:fs";
import { join } from "opencode-peermesh/client";

const { log, ...options } = JSON.parse(process.argv[2]);
const onMessage = ({ id, from, text }) => appendFileSync(log, `${JSON.stringify({ id, from: from.name, text })}\n`);

process.on("disconnect", () => process.exit(1));
process.send("loaded");
const joining = join({ ...options, onMessage });
process.on("message", async ([n, method, args]) => {
  const localPeer = (await joining)[method];
  process.send([n, typeof localPeer === "function" ? await localPeer(...args) : localPeer]);
});
