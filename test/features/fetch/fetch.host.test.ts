import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { type Host, VERSION } from "../../support/host.js";
import { World } from "../../support/world.js";
import { answer, NEEDS_CHROMIUM, SCRIPTED, site } from "./site.js";

let world: World;
let host: Host;
/** The first folder on the host's PATH. */
let bin: string;

before(async () => {
  world = await World.create();
  bin = join(world.root, "bin");
  await mkdir(bin);
  const options = { toolsets: ["mesh", "state", "team", "jobs"] };
  host = await world.host("reader", { options, env: { PATH: `${bin}:${world.env.PATH}` } });
});
after(() => world.close());

const read = async (url: string) => host.callTool(await host.createSession(), "fetch_url", { url });

test("fetch_url gives the text that a page's JavaScript builds", NEEDS_CHROMIUM, async (t) => {
  const { url } = await site(t, SCRIPTED);
  assert.match(await read(url), /Rendered by Chromium.\n\nStatic text\n\n# Built 42 €$/);
});

test("with no working Chromium it gives the plain page in its charset, and says so", async (t) => {
  await writeFile(join(bin, "chromium"), "#!/bin/sh\nexit 127", { mode: 0o755 });
  const old = answer(Buffer.from("<p>\x93\xfa\x96\x7b", "latin1"), "text/html; charset=shift_jis");
  const { url } = await site(t, { ...SCRIPTED, "/old": old });
  assert.match(await read(url), /Fetched plainly, so JavaScript did not run.*\n\nStatic text\s+Scripts are off$/);
  assert.match(await read(`${url}/old`), /\n\n日本$/);
});

test("what todo_write and todo_update do is on the project's list", async () => {
  const session = await host.createSession();
  const call = async (name: string, args: object) => JSON.parse(await host.callTool(session, name, args));
  await call("todo_write", { todos: [{ title: "Write the parser", status: "pending" }] });
  assert.equal(
    (await call("todo_update", { title: "write parser", status: "done" })).matched.title,
    "Write the parser",
  );
  const [{ content, status }] = (await call("taskTodos", { action: "list" })).todos;
  assert.deepEqual([content, status], ["Write the parser", "completed"]);
});

test("every host tool in the table of a worker's needs is offered to the model", async () => {
  const session = await host.createSession();
  await host.prompt(session, "hello");
  const offered = world.model.listRequests(session)[0].tools.map(({ name }) => name);
  const page = await readFile(new URL("../../../docs/reference/worker-tools.md", import.meta.url), "utf8");
  const rows = page.match(/^\| (write|read|edit|glob|grep|run|fetch|track|delegate|plan) .*/gm);
  assert.equal(rows.length, 10);
  const names = rows.flatMap((row) => row.split("|")[1 + VERSION].match(/(?<=`)\w+(?=`)/g) ?? []);
  assert.deepEqual(
    names.filter((name) => !offered.includes(name)),
    [],
  );
});
