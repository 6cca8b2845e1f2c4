import assert from "node:assert/strict";
import { test } from "node:test";
import { withTable } from "../../../src/hosts/cli/install/toml.js";

const PLACE = ["mcp_servers", "peermesh"] as const;
const OURS = '[mcp_servers.peermesh]\ncommand = "node"\n';

test("a new table goes at the end, and removing it gives the original back", () => {
  for (const text of ["# only\n", "[mcp_servers]\n", "[mcp_servers.a]\nx=1.0\n\n# about p\n[p]\ny=2\n\n"]) {
    const edited = withTable(text, PLACE, { command: "node" });
    assert.equal(edited, `${text}\n${OURS}`);
    assert.equal(withTable(edited, PLACE, undefined), text);
  }
});

test("comments above and below a removed table stay", () => {
  const text = `a = 1\n# above\n${OURS}[mcp_servers.peermesh.env]\nA = """\nb"""\n# below\n\n[p]\n`;
  assert.equal(withTable(text, PLACE, undefined), "a = 1\n# above\n# below\n\n[p]\n");
});

test("an entry that is written inline is changed and removed in place", () => {
  const text = '[mcp_servers]\npeermesh = { command = "old" } # why\nother = { command = "x" }\n';
  assert.equal(withTable(text, PLACE, { command: "node" }), text.replace("old", "node"));
  assert.equal(withTable(text, PLACE, undefined), '[mcp_servers]\nother = { command = "x" }\n');
});

test("changing the table keeps the trailing spaces and line ends of the rest", () => {
  const text = `a = 1  \r\n\t\n${OURS}# below\n[z] \n`;
  assert.equal(withTable(text, PLACE, { command: "new" }), text.replace("node", "new"));
});
