import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { scratch } from "../../support/scratch.js";
import { refused } from "../state/project.js";
import { answer, jobsHost, NEEDS_CHROMIUM, redirect, SCRIPTED, site } from "./site.js";

function setEnv(t: TestContext, name: string, value: string) {
  const before = process.env[name];
  process.env[name] = value;
  t.after(() => (before === undefined ? delete process.env[name] : Object.assign(process.env, { [name]: before })));
}

/** Unless `chromium`, PATH is the empty folder `bin`. */
async function fetcher(t: TestContext, { chromium = false } = {}) {
  const host = await jobsHost(t);
  const bin = scratch(t);
  if (!chromium) setEnv(t, "PATH", bin);
  return {
    bin,
    read: (url: string, args = {}) => host.text("fetch_url", { url, ...args }),
    fails: async (url: string, cause: RegExp, context = {}) =>
      refused(await host.call("fetch_url", { url }, context), cause),
  };
}

const bodyOf = (result: string) => result.slice(result.indexOf("\n\n") + 2);

test("Chromium runs a page's scripts, reaches no other server, and leaves no file", NEEDS_CHROMIUM, async (t) => {
  const { read, bin } = await fetcher(t, { chromium: true });
  setEnv(t, "TMPDIR", bin);
  const other = await site(t, {});
  const { url } = await site(t, {
    ...SCRIPTED,
    "/mixed": answer(`<body><script src="${other.url}/x.js"></script><script src="/app.js"></script>`),
    "/leave": answer(`<p>Leaving</p><script>location = "${other.url}/"</script>`),
  });
  assert.match(await read(`${url}/mixed`), /Rendered by Chromium.\nScripts from other hosts.*\n\n# Built 42 €$/);
  assert.match(await read(`${url}/leave`), /Fetched plainly.*another host.\n\nLeaving$/);
  assert.equal(other.seen.connections, 0);
  assert.deepEqual(
    readdirSync(bin).filter((name) => !name.startsWith("tsx-")),
    [],
  );
});

test("a Chromium that is missing or fails gives the plain page and the reason", async (t) => {
  const { read, bin } = await fetcher(t);
  const { url } = await site(t, SCRIPTED);
  assert.match(
    await read(url),
    /Title: App\nFetched plainly.*no Chromium is on PATH.\n\nStatic text\s+Scripts are off$/,
  );
  writeFileSync(join(bin, "chromium"), `#!/bin/sh\necho "$@" >${bin}/args\necho broken >&2\nexit 3`, { mode: 0o755 });
  assert.match(await read(url), /Fetched plainly.*exit code 3 \(broken\).\n\nStatic text/);
  assert.equal(readFileSync(join(bin, "args"), "utf8").includes("--no-sandbox"), process.getuid() === 0);
});

test("Markdown keeps links, tables and code, and drops scripts and styles", async (t) => {
  const { read } = await fetcher(t);
  const html = `<style>p{}</style><h2>Head</h2><a href="b">link</a><pre>a_b\n  c</pre><script>x()</script>
    <table><thead><tr><th>k<th>v<tbody><tr><td><td>1|2</table>`;
  const { url } = await site(t, { "/dir/a": answer(html) });
  const expected = `## Head\n\n[link](${url}/dir/b)\n\n\`\`\`\na_b\n  c\n\`\`\`\n\n| k | v |\n| --- | --- |\n|  | 1\\|2 |`;
  assert.equal(bodyOf(await read(`${url}/dir/a`)), expected);
});

test("text is decoded by its mark, header or meta tag, and what is not HTML stays as it came", async (t) => {
  const { read } = await fetcher(t);
  const { url } = await site(t, {
    "/header": answer(Buffer.from("caf\xe9 \x80", "latin1"), "text/plain; charset=ISO-8859-1"),
    "/meta": answer(Buffer.from('<meta charset="shift_jis"><p>\x93\xfa\x96\x7b', "latin1"), "text/html"),
    "/mark": answer(Buffer.from("\ufeffwide", "utf16le"), "text/plain; charset=utf-8"),
    "/json": answer('{"a_b":"<p>"}', "application/json"),
    "/odd": answer("é", "text/plain; charset=martian"),
  });
  for (const [path, text] of Object.entries({ header: "café €", meta: "日本", mark: "wide", json: '{"a_b":"<p>"}' }))
    assert.equal(bodyOf(await read(`${url}/${path}`)), text);
  assert.match(await read(`${url}/odd`), /"martian" is not known.*\n\né$/);
});

test("bad addresses, HTTP errors, binary content and dead servers are errors that name the cause", async (t) => {
  const { fails, bin } = await fetcher(t);
  const { url, close } = await site(t, {
    "/gone": answer("<h1>Moved away</h1>", "text/html", 410),
    "/pdf": answer("%PDF-1.7", "application/pdf"),
    "/lie": answer(Buffer.from([1, 0, 2]), "text/plain"),
    "/loop": redirect("/loop"),
    "/file": redirect(`file://${bin}/x`),
  });
  for (const bad of [`file://${bin}/x`, "--flag", ""]) await fails(bad, /not an http or https URL/);
  await fails(url.replace("//", "//me:secret@"), /user name or password/);
  await fails(`${url}/gone`, /HTTP 410.*# Moved away/);
  await fails(`${url}/pdf`, /binary \(application\/pdf, 8 bytes\)/);
  await fails(`${url}/lie`, /binary/);
  await fails(`${url}/loop`, /more than 10 times/);
  await fails(`${url}/file`, /redirects to "file:.*not an http/);
  close();
  await fails(url, /cannot be fetched: \w+/);
});

test("a server that the user refuses is not contacted, directly or by a redirect", async (t) => {
  const { read, fails } = await fetcher(t);
  const other = await site(t, { "/": answer("there", "text/plain") });
  const { url } = await site(t, { "/": redirect(other.url) });
  const ask = async ({ patterns }) => assert.ok(!patterns.includes(`${other.url}/`), "refused by the user");
  for (const start of [other.url, url]) await fails(start, /refused by the user/, { ask });
  assert.equal(other.seen.connections, 0);
  assert.ok((await read(url)).startsWith(`${other.url}/ (HTTP 200, text/plain, redirected from ${url}/)`));
});

test("a long text comes whole in parts, and one that is too large or broken off says so", async (t) => {
  const { read } = await fetcher(t);
  const long = `${"line\n".repeat(2500)}${"😀".repeat(20_000)}`;
  const { url } = await site(t, {
    "/long": answer(long, "text/plain"),
    "/endless": (_, response) => response.write("x".repeat(6 << 20)),
    "/broken": (_, response) => response.write("start", () => response.socket.end()),
    "/deep": answer(`${"<blockquote>x".repeat(50_000)}bottom`),
  });
  let whole = "";
  for (let offset = "0"; offset; ) {
    const result = await read(`${url}/long`, { offset });
    assert.ok(Buffer.byteLength(result) < 48_000 && result.split("\n").length < 2000);
    whole += bodyOf(result);
    offset = /with offset (\d+)/.exec(result)?.[1];
  }
  assert.equal(whole, long);
  assert.match(await read(`${url}/endless`), /Only the first 5242880 bytes were read/);
  assert.match(await read(`${url}/broken`), /the transfer broke.*\n\nstart$/);
  assert.match(await read(`${url}/deep`), /bare text.\n.*\n\nx x x /);
});

test("stopping the turn ends a fetch that hangs", async (t) => {
  const { fails } = await fetcher(t);
  const turn = new AbortController();
  const { url } = await site(t, { "/": () => turn.abort() });
  await fails(url, /aborted/, { abort: turn.signal });
});
