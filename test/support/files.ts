import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ReceivedFile } from "../../src/client.js";
import type { Paths } from "../../src/storage/paths.js";

export const TEN_MIB = 10 * 1024 * 1024;

/** A file of random bytes. */
export function writeSample(folder: string, name: string, bytes: number) {
  const sample = { name, path: join(folder, name), content: randomBytes(bytes) };
  mkdirSync(folder, { recursive: true });
  writeFileSync(sample.path, sample.content);
  return sample;
}

export function assertCopy(file: ReceivedFile, { name, path, content }: ReturnType<typeof writeSample>) {
  assert.deepEqual(file, { name, path: file.path, bytes: content.length });
  assert.notEqual(file.path, path);
  assert.ok(readFileSync(file.path).equals(content), `${file.path} differs from the original`);
}

/** The folders of copies in a mailbox. */
export function listCopies(paths: Paths, id: string) {
  const home = paths.files(id);
  return existsSync(home) ? readdirSync(home).map((name) => join(home, name)) : [];
}
