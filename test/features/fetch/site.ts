/** Loopback pages, and a stand-in host that has fetch_url and the todo tools. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { scratch } from "../../support/scratch.js";
import { standIn } from "../../support/tools.js";

const installed = (process.env.PATH ?? "").split(":").some((folder) => existsSync(join(folder, "chromium")));

export const NEEDS_CHROMIUM = { skip: !installed && "chromium is not installed" };

export const answer =
  (body: string | Buffer, type = "text/html; charset=utf-8", status = 200): RequestListener =>
  (_, response) =>
    response.writeHead(status, type ? { "content-type": type } : {}).end(body);

export const redirect =
  (location: string): RequestListener =>
  (_, response) =>
    response.writeHead(302, { location }).end();

/** The heading "Built 42 €" is in none of these sources. */
export const SCRIPTED = {
  "/": answer(
    `<title>App</title><p>Static text</p><noscript>Scripts are off</noscript><script src="/app.js"></script>`,
  ),
  "/app.js": answer(
    `setTimeout(async () => document.body.insertAdjacentHTML("beforeend", "<h1>Built " + 6 * (await (await fetch("/n")).json()) + " €</h1>"), 500)`,
    "text/javascript; charset=utf-8",
  ),
  "/n": answer("7", "application/json"),
};

export async function jobsHost(t: TestContext) {
  const options = { storageDir: join(scratch(t), "mesh"), toolsets: ["mesh", "state", "jobs"] };
  const host = await standIn({ directory: scratch(t), options });
  t.after(() => host.close());
  return host;
}

export async function site(t: TestContext, pages: Record<string, RequestListener>) {
  const server = createServer((request, response) => (pages[request.url] ?? answer("", "", 404))(request, response));
  const seen = { connections: 0 };
  server.on("connection", () => seen.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  t.after(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen, close };
}
