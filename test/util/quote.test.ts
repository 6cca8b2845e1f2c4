import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import stringWidth from "string-width";
import { makePrintable, quoteWrapped } from "../../src/util/text.js";

test("a long line is broken after a space, and each part has the bar", () => {
  assert.equal(quoteWrapped("one two three\n\nfour", "", 10), "│ one two \n│ three\n│ \n│ four");
});

test("no quoted line is wider than the screen, and no character is lost", () => {
  const unit = fc.constantFrom("a", "word", " ", "\n", "見", "😀", "❤️", "é", "\x1b", "x".repeat(30));
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 80, size: "max" }), fc.integer({ min: 6, max: 70 }), (text, columns) => {
      const lines = quoteWrapped(text, " ", columns).split("\n");
      for (const line of lines) assert.ok(line.startsWith(" │ ") && stringWidth(line) <= columns, line);
      assert.equal(lines.map((line) => line.slice(3)).join(""), makePrintable(text).replaceAll("\n", ""));
    }),
  );
});
