/** opencode.schema.json, in the JSON engine of VS Code and many other editors. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import languageService from "vscode-json-languageservice";
import { readOptions } from "../../src/mesh/options.js";
import { ROOT } from "../support/cli.js";

const { getLanguageService, TextDocument } = languageService;

/** A stand-in for the schema that an editor downloads. */
const OPENCODE_SCHEMA = { type: "object", properties: { model: { type: "string" } } };
const SPEC = "/path/to/opencode-peermesh";

const editor = getLanguageService({
  workspaceContext: { resolveRelativePath: (path, base) => new URL(path, base).href },
  schemaRequestService: async (uri) =>
    uri === "https://opencode.ai/config.json" ? JSON.stringify(OPENCODE_SCHEMA) : readFileSync(new URL(uri), "utf8"),
});

function open(text: string) {
  const document = TextDocument.create("file:///project/opencode.json", "json", 1, text);
  return { document, json: editor.parseJSONDocument(document) };
}

async function check(text: string): Promise<string> {
  const { document, json } = open(text);
  return (await editor.doValidation(document, json)).map(({ message }) => message).join("\n");
}

const write = (config: object) => JSON.stringify({ $schema: `${ROOT}opencode.schema.json`, ...config });
const inBothForms = (options: object, spec = SPEC) =>
  [{ plugin: ["other", [spec, options]] }, { plugins: ["-other", { package: spec, options }] }].map(write);

test("the example on the options page passes, and fails once an option in it is misspelt", async () => {
  const page = readFileSync(`${ROOT}docs/reference/options.md`, "utf8");
  const example = /```json\n(.*?)```/s.exec(page)[1].replace(`${SPEC}/`, ROOT);
  assert.equal(await check(example), "");
  assert.match(await check(example.replace("inboundPolicy", "inboundPolcy")), /inboundPolcy is not allowed/);
});

test("the editor and the plugin agree on which options are right", async () => {
  const right = [
    readOptions({}, {}).options,
    { toolsets: "all", notify: false, landCheck: "", maxHeld: 0, workerBudget: { cost: 2.5 } },
    { nats: { url: "nats://localhost:4222", trust: ["laptop"] } },
  ];
  const wrong = [
    { maxQueu: 5 },
    { maxQueue: 0 },
    { maxHops: 1.5 },
    { maxMessageBytes: 2 ** 20 + 1 },
    { inboundPolicy: "acept" },
    { toolsets: ["mesh", "lop"] },
    { toolsets: "mesh" },
    { notify: "perhaps" },
    { landCheck: ["npm", "test"] },
    { workerBudget: { token: 5 } },
    { workerBudget: { cost: 0 } },
    { nats: { url: "nats://localhost", trusted: [] } },
  ];
  for (const options of [...right, ...wrong]) {
    const verdicts = [
      readOptions(options, {}).problems.join(),
      ...(await Promise.all(inBothForms(options).map(check))),
    ];
    for (const verdict of verdicts)
      assert.equal(verdict === "", right.includes(options), `${JSON.stringify(options)} ${verdict}`);
  }
});

test("references, comments and other plugins' options pass, and OpenCode's own settings are still checked", async () => {
  const references = { maxHops: "{env:HOPS}", inboundPolicy: "{file:policy}", nats: { trust: ["{env:MACHINE}"] } };
  for (const text of [...inBothForms(references), ...inBothForms({ colour: "red" }, "other-plugin")])
    assert.equal(await check(`// A comment\n${text}`), "");
  assert.match(await check(write({ model: 5 })), /Expected "string"/);
});

test("the editor completes options and values, and explains an option with its default", async () => {
  const text = write({ plugin: [[SPEC, { inboundPolicy: "" }]] });
  const { document, json } = open(text);
  const [key, value] = ["inboundPolicy", '"}'].map((part) => document.positionAt(text.indexOf(part)));
  const complete = async (at) => (await editor.doComplete(document, at, json)).items.map(({ label }) => label);
  assert.ok((await complete(key)).includes("landCheck"));
  assert.deepEqual((await complete(value)).sort(), ['"accept"', '"auto"', '"hold"', '"refuse"']);
  assert.match(String((await editor.doHover(document, key, json)).contents), /incoming messages.*Default: "accept"/);
});
