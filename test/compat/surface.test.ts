/** Whatever the release offered is still offered. Additions are fine. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { z } from "zod";
import { ROOT } from "../support/cli.js";
import { RELEASE, SNAPSHOT } from "./release.js";
import { findLosses, findNarrowings, readSurface } from "./surface.js";

const { surface: released } = JSON.parse(readFileSync(SNAPSHOT, "utf8"));

test(`we offer all that ${RELEASE} offered`, async (t) => {
  const now = await readSurface(t, ROOT);
  for (const [part, old] of Object.entries(released)) {
    await t.test(part, () => {
      const losses = part.endsWith("Tools")
        ? Object.keys(old).flatMap((tool) => findNarrowings(old[tool], now[part][tool], tool))
        : findLosses(old, now[part], part);
      assert.deepEqual(losses, []);
    });
  }
});

test("a lost or narrowed argument of a tool is noticed, and a wider or optional one passes", () => {
  const compare = (old: z.ZodRawShape, now: z.ZodRawShape) => {
    const [was, is] = [old, now].map((shape) => z.toJSONSchema(z.object(shape), { io: "input" }));
    return findNarrowings(was, is, "tool");
  };
  const text = z.string();
  for (const [wide, narrow] of [
    [text.optional(), text],
    [text, text.max(5)],
    [text.max(9), text.max(5)],
    [text, text.regex(/a/)],
    [text, z.enum(["a"])],
    [z.enum(["a", "b"]), z.enum(["a"])],
    [z.union([text, z.number()]), text],
    [z.array(z.object({ b: z.number() })), z.array(z.object({ b: z.int() }))],
  ]) {
    assert.notDeepEqual(compare({ a: wide }, { a: narrow }), []);
    assert.deepEqual(compare({ a: narrow }, { a: wide }), []);
  }
  assert.deepEqual(compare({ a: text }, {}), ["tool.a is gone"]);
  assert.deepEqual(compare({}, { a: text }), ['tool has another "required"']);
  assert.deepEqual(compare({}, { a: text.optional() }), []);
});

test("a lost name, a changed default and a new required flag are noticed", () => {
  const old = { names: ["a", "b"], "--as": { required: false, default: "cli" }, "--json": { required: false } };
  const now = { names: ["a", "c"], "--as": { required: true, default: "me" }, "--id": { required: true } };
  assert.deepEqual(findLosses(old, now, "send"), [
    "send.names lacks b",
    "send.--as.required was false and is true",
    "send.--as.default was cli and is me",
    "send.--json is gone",
    "send.--id is new and required",
  ]);
  assert.deepEqual(findLosses(old, { ...old, "--id": { required: false } }, "send"), []);
});
