import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { scratch } from "../../support/scratch.js";
import { standIn } from "../../support/tools.js";

const HERE = "project/.opencode/agents";
const file = (...lines) => `---\n${lines.join("\n")}\n---\nThe prompt.\n`;

async function setUp(t, files, agent = {}) {
  const root = scratch(t);
  process.env.HOME = join(root, "home");
  process.env.XDG_CONFIG_HOME = join(root, "home", ".config");
  delete process.env.OPENCODE_CONFIG_DIR;
  const directory = join(root, "project");
  mkdirSync(directory);
  for (const [path, content] of Object.entries<string | Buffer>(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  const host = await standIn({ directory, options: { storageDir: join(root, "mesh") }, config: { agent } });
  t.after(host.close);
  const list = (args = {}) => host.call("listAgents", args);
  const names = async (filter) => (await list({ filter })).agents.map(({ name }) => name);
  return { list, names };
}

test("a project with no agents has an empty list", async (t) => {
  assert.deepEqual(await (await setUp(t, {})).list(), { agents: [], total: 0, filtered: 0 });
});

test("each agent is listed once: the nearest file wins, the config goes over it, and disabled ones are out", async (t) => {
  const files = {
    [`${HERE}/a.md`]: file("description: near", "model: sonnet"),
    "home/.config/opencode/agent/a.md": file("description: far"),
    "home/.config/opencode/agent/team/b.md": "No frontmatter.",
    [`${HERE}/other.md`]: file("name: c", "mode: subagent"),
    [`${HERE}/off.md`]: file("description: off"),
    [`${HERE}/notes.txt`]: "Not an agent.",
  };
  const { list } = await setUp(t, files, { a: { model: "opus" }, d: { mode: "primary" }, off: { disable: true } });
  assert.deepEqual(await list(), {
    agents: [
      { name: "a", description: "near", model: "opus", mode: "all" },
      { name: "c", description: "", model: "inherit", mode: "subagent" },
      { name: "d", description: "", model: "inherit", mode: "primary" },
      { name: "team/b", description: "", model: "inherit", mode: "all" },
    ],
    total: 4,
    filtered: 4,
  });
});

test("files as people save them read like clean ones", async (t) => {
  const clean = file("description: Use when: tests fail", "model: ollama/glm-5.1:cloud", "tools: Read, Grep");
  const { list } = await setUp(t, {
    [`${HERE}/clean.md`]: clean,
    [`${HERE}/windows.MD`]: `\ufeff${clean.replaceAll("\n", "\r\n")}`,
    [`${HERE}/wide.md`]: Buffer.from(`\ufeff${clean}`, "utf16le"),
    [`${HERE}/keys.md`]: clean.replace("model", "Model").replace("Read, Grep", "[Read, Grep]"),
  });
  const { agents } = await list({ includeDetails: true });
  const rest = { description: "Use when: tests fail", model: "ollama/glm-5.1:cloud", mode: "all" };
  const details = { capabilities: ["testing"], permissions: { Read: "allow", Grep: "allow" } };
  assert.deepEqual(
    agents,
    ["clean", "keys", "wide", "windows"].map((name) => ({ name, ...rest, ...details })),
  );
});

test("capabilities are declared, else known by name, else taken from whole words", async (t) => {
  const { list } = await setUp(
    t,
    {},
    {
      critic: { capabilities: "Security, review" },
      executor: { description: "Reviews and tests", tools: { bash: false, edit: false }, permission: { edit: "ask" } },
      "go-debugger": { description: "Writes tests" },
      poet: { description: "The latest critical planets" },
    },
  );
  const { agents } = await list({ includeDetails: true });
  assert.deepEqual(
    agents.map(({ capabilities }) => capabilities),
    [["security", "review"], ["implementation"], ["testing", "debugging"], []],
  );
  assert.deepEqual(agents[1].permissions, { bash: "deny", edit: "ask" });
});

test("the conditions of a filter all hold, in any letter case", async (t) => {
  const agent = { critic: { model: "Claude Sonnet 4.5" }, verifier: { model: "opus" }, writer: { model: "sonnet" } };
  const { list, names } = await setUp(t, {}, agent);
  assert.deepEqual(await names({ model: "SONNET" }), ["critic", "writer"]);
  assert.deepEqual(await names({ name: "ER$", model: null, capability: "" }), ["verifier", "writer"]);
  assert.deepEqual(await names('{"capability":"Review"}'), ["critic", "verifier"]);
  const { total, filtered } = await list({ filter: { model: "sonnet", capability: "review" } });
  assert.deepEqual([total, filtered], [3, 1]);
});

test("a pattern that would backtrack for ever gets its answer", async (t) => {
  const { names } = await setUp(t, {}, { [`${"a".repeat(200)}!`]: {}, aaa: {} });
  assert.deepEqual(await names({ name: "^(a+)+$" }), ["aaa"]);
});

test("a bad filter gets an error that says what to do", async (t) => {
  const { list } = await setUp(t, {});
  for (const [filter, expected] of [
    [{ name: "*-reviewer" }, /"\*-reviewer" is not a usable regular expression.*Write \.\*/],
    [{ name: "(?!a)" }, /no lookaround/],
    [{ name: "a".repeat(257) }, /Shorten it to 256/],
    [{ name: "a{1000}".repeat(30) }, /repeats too much/],
    [{ mode: "primary" }, /model, name and capability/],
    ["review", /model, name and capability/],
  ] as const) {
    const { success, error } = await list({ filter });
    assert.equal(success, false);
    assert.match(error, expected);
  }
});

test("a bad definition is named and hides no other", async (t) => {
  const files = {
    [`${HERE}/binary.md`]: Buffer.from([0xc3, 0x28, 0xff]),
    [`${HERE}/good.md`]: file("model: opus"),
    [`${HERE}/long.md`]: file(`name: ${"n".repeat(257)}`),
  };
  const { agents, problems } = await (await setUp(t, files, { odd: "text" })).list();
  assert.deepEqual(
    agents.map(({ name }) => name),
    ["good"],
  );
  assert.match(problems.join("\n"), /^.*binary\.md.*UTF-8.*\n.*long\.md.*256.*\n.*"odd".*object\.$/);
});

test("a list too large for the host is cut, and keeps its counts", async (t) => {
  const many = Array.from({ length: 800 }, (_, n) => [`agent-${n}`, { description: "word ".repeat(100) }]);
  const { truncated, total, agents } = await (await setUp(t, {}, Object.fromEntries(many))).list();
  assert.match(truncated, /filter/);
  assert.deepEqual([total, agents[0].name], [800, "agent-0"]);
});

test("a description with colour codes, or one that YAML takes for a map, stays text", async (t) => {
  const { list } = await setUp(t, {
    [`${HERE}/a.md`]: file("\x1b[32mdescription: Use when: x\x1b[0m"),
    [`${HERE}/b.md`]: file("description:", "  Use when: x", "model: opus"),
    [`${HERE}/c.md`]: file("description: [draft: x]"),
  });
  assert.deepEqual(
    (await list({ filter: "" })).agents.map(({ description }) => description),
    ["Use when: x", "Use when: x", "[draft: x]"],
  );
});

test("a definition that contains itself is named and hides no other", async (t) => {
  const files = { [`${HERE}/loop.md`]: file("permission: &all", "  bash: *all"), [`${HERE}/good.md`]: "Text." };
  const { total, problems } = await (await setUp(t, files)).list({ includeDetails: true });
  assert.equal(total, 1);
  assert.match(problems[0], /loop\.md.*contains itself/);
});
