/** A caller of the library can tell its failures apart with `instanceof`. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import * as library from "opencode-peermesh/client";
import { encodeHeader } from "../src/storage/journal-format.js";
import { scratch } from "./support/scratch.js";

const { join, NameTakenError, NewerJournalError, UnknownMessageError } = library;

test("each exported error class is an Error with its own name", () => {
  const names = Object.keys(library).filter((name) => name !== "join");
  assert.deepEqual(names, [
    "DiskError",
    "LockTimeoutError",
    "NameTakenError",
    "NewerJournalError",
    "NoAnswerError",
    "UnknownMessageError",
  ]);
  for (const name of names) {
    const error = new (Reflect.get(library, name))("text");
    assert.deepEqual([error instanceof Error, error.name], [true, name]);
  }
});

test("a name in use, a wrong option and an unknown message id each reject with their class", async (t) => {
  const options = { storageDir: scratch(t), name: "bot" };
  const me = await join(options);
  t.after(() => me.close());
  await assert.rejects(join(options), NameTakenError);
  await assert.rejects(join({ ...options, maxQueue: 0 }), TypeError);
  for (const method of ["status", "accept", "drop"]) await assert.rejects(me[method]("nothing"), UnknownMessageError);
});

test("a mailbox that a newer release wrote rejects with NewerJournalError", async (t) => {
  const options = { storageDir: scratch(t), name: "bot" };
  const me = await join(options);
  await me.close();
  writeFileSync(`${options.storageDir}/mailboxes/${me.id}/journal`, encodeHeader(Buffer.from("saltsalt"), 999));
  await assert.rejects(join(options), NewerJournalError);
});
