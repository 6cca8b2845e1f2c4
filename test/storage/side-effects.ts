/** Uses the storage layer as a plugin would, on Node or Bun, and prints what it did to the process. */
import fs from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const [folder, host] = process.argv.slice(2);
const require = createRequire(import.meta.url);
const onExit = () => require("signal-exit")(() => console.log("host exit handler ran"));
const snapshot = () => ({
  listeners: ["SIGINT", "SIGTERM", "SIGHUP", "exit"].map((name) => process.listenerCount(name)).join(),
  emit: process.emit,
  reallyExit: Reflect.get(process, "reallyExit"),
  cwd: process.cwd,
  chdir: process.chdir,
  close: fs.close,
  closeSync: fs.closeSync,
});

if (host === "before") onExit();
const before = snapshot();
const { tryLock } = await import("../../src/storage/lock/lock.js");
const { Journal } = await import("../../src/storage/journal.js");
const { disk } = await import("../../src/storage/disk.js");

const lock = await tryLock(join(folder, "lock"));
const second = await tryLock(join(folder, "lock"));
const during = snapshot();
await disk.makeFolder(join(folder, "a/b"));
const path = join(folder, "a/b/journal");
const { journal } = await Journal.open(path, disk);
await journal.replace([Buffer.from("one")]);
await journal.append(Buffer.from("two"));
await journal.close();
const reopened = await Journal.open(path, disk);
await reopened.journal.close();
await lock.release();

const changed = Object.keys(before).filter((key) => before[key] !== during[key]);
console.log(JSON.stringify({ changed, exclusive: second === undefined, records: reopened.records.map(String) }));
if (host === "after") onExit();
// Under Bun, signal-exit sees only an explicit exit.
process.exit(0);
