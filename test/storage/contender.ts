/** A process that takes and releases the lock named in its arguments, on command. */
import { readFile, writeFile } from "node:fs/promises";
import { type Lock, tryLock, withLock } from "../../src/storage/lock/lock.js";

const path = process.argv[2];
let lock: Lock | undefined;

async function increment() {
  await writeFile(`${path}.count`, `${Number(await readFile(`${path}.count`, "utf8")) + 1}`);
}

process.on("message", async (command) => {
  if (command === "try") lock = await tryLock(path);
  if (command === "release") await lock?.release();
  if (command === "count") await Promise.all(Array.from({ length: 25 }, () => withLock(path, increment)));
  process.send(lock !== undefined);
});
process.send("ready");
