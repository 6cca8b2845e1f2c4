import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { type AddressInfo, connect as dial } from "node:net";
import os from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { createServer } from "node:tls";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { CLI, homeEnv, launch, peermesh, ROOT } from "../../support/cli.js";
import { NO_NATS as skip, startNats } from "../../support/nats.js";
import { mesh, numbered, waitForFinal, waitForTexts } from "../../support/peers.js";
import { scratch, until } from "../../support/scratch.js";
import { configuredServer, JETSTREAM } from "./configured.js";
import { freePorts, machine, sees, server } from "./machines.js";

async function assertMailArrives(t: TestContext, annsUrl: string, bobsUrl = annsUrl) {
  const laptop = machine(t, annsUrl, "laptop");
  const ann = await laptop.peer("ann");
  await ann.peers();
  assert.deepEqual(laptop.warnings, []);
  const bob = await machine(t, bobsUrl, "box", ["laptop"]).peer("bob");
  await sees(ann, "bob@box");
  assert.deepEqual([await waitForFinal(ann, (await ann.send("bob", "hi")).id), bob.texts()], ["delivered", ["hi"]]);
}

async function doctorSays(env: object, url: string) {
  const { stdout } = await peermesh({ ...env, PEERMESH_NATS_URL: url }, ["doctor", "--json"]);
  const { level, text, mend = "" } = JSON.parse(stdout).findings.find(({ check }) => check === "nats");
  return `${level}: ${text} ${mend}`;
}

function makeCertificate(folder: string) {
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  const [cert, key] = [join(folder, "server.pem"), join(folder, "server-key.pem")];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, "-keyout", key, "-out", cert], {
    stdio: "pipe",
  });
  return { cert, key };
}

test("a message over the server's max_payload is refused, and the rest arrive in order", { skip }, async (t) => {
  const { url } = await configuredServer(t, JETSTREAM, "max_payload: 65536");
  const large = { maxMessageBytes: 1024 * 1024 };
  const ann = await machine(t, url, "laptop").peer("ann", large);
  const bob = await machine(t, url, "box", ["laptop"]).peer("bob", large);
  await sees(ann, "bob@box");
  // Each of these fits, and together they do not.
  const texts = numbered(20).map((text) => text.padEnd(30_000, "."));
  const sent = await Promise.all(texts.toSpliced(1, 0, "x".repeat(70_000)).map((text) => ann.send("bob", text)));
  assert.equal(await waitForFinal(ann, sent[1].id), "refused");
  assert.deepEqual(await waitForTexts(bob, 20), texts);
  const alone = await ann.send("bob", "x".repeat(70_000));
  assert.match(`${alone.status}: ${alone.detail}`, /^refused: the message is 70,\d+ bytes.*max_payload.* 65,408/);
});

test("a stream that takes no more mail is reported with the server's reason", { skip }, async (t) => {
  const { url } = await server(t);
  await machine(t, url, "box").absent("bob");
  const raw = await connect({ servers: url });
  t.after(() => raw.close());
  await (await jetstreamManager(raw)).streams.update("PEERMESH_box", { max_bytes: 2000 });
  const laptop = machine(t, url, "laptop");
  await (await laptop.peer("ann")).send("bob@box", "x".repeat(3000));
  await laptop.warned(/does not take mail for machine "box" \(maximum bytes exceeded\)/);
});

test("doctor changes nothing on the server, before and after its first use", { skip }, async (t) => {
  const { url } = await server(t);
  const raw = await connect({ servers: url });
  t.after(() => raw.close());
  const manager = await jetstreamManager(raw);
  const streams = async () =>
    (await manager.streams.list().next()).map(({ config, state }) => [config.name, state.last_seq]);
  const env = homeEnv(scratch(t));
  assert.match(await doctorSays(env, url), /^ok/);
  assert.deepEqual([await streams(), existsSync(join(env.PEERMESH_DIR, "machine"))], [[], false]);
  await peermesh({ ...env, PEERMESH_NATS_URL: url }, ["list"]);
  const before = await streams();
  assert.match(await doctorSays(env, url), /^ok/);
  assert.deepEqual([before.length, await streams()], [2, before]);
});

test("a leaf node works with a JetStream of its own, and without one the hub is advised", { skip }, async (t) => {
  const [port] = await freePorts(1);
  const remotes = `leafnodes { remotes: [{ url: "nats://127.0.0.1:${port}" }] }`;
  await configuredServer(t, JETSTREAM, `leafnodes { listen: "127.0.0.1:${port}" }`);
  const bare = await configuredServer(t, remotes);
  const own = await configuredServer(t, `jetstream { store_dir: "./jetstream", domain: edge }`, remotes);
  await assertMailArrives(t, own.url);
  const env = homeEnv(scratch(t));
  assert.match(await doctorSays(env, own.url), /^ok.*only machines in the JetStream domain "edge"/);
  assert.match(await doctorSays(env, bare.url), /^broken.*leaf node.*use the hub's URL/);
  const laptop = machine(t, bare.url, "laptop");
  await laptop.peer("ann");
  await laptop.warned(/leaf node.*use the hub's URL/);
});

test("mail passes through a cluster of two nodes", { skip }, async (t) => {
  const routes = (await freePorts(2)).map((port) => `nats://127.0.0.1:${port}`);
  const nodes = await Promise.all(
    routes.map((route, n) =>
      server(t, -1, "-n", `node${n}`, "--cluster_name", "mesh", "--cluster", route, "--routes", routes.join()),
    ),
  );
  await until(() => nodes.some((node) => /cluster (new )?metadata leader/.test(node.output())), "a leader", 60_000);
  const env = { ...homeEnv(scratch(t)), PEERMESH_NATS_URL: nodes[0].url };
  await until(async () => (await peermesh(env, ["nats-setup", "laptop", "box"])).code === 0, "the streams");
  await assertMailArrives(t, nodes[0].url, nodes[1].url);
});

test("mail passes through a small account that demands a size for each stream", { skip }, async (t) => {
  const limits = "max_bytes_required: true, max_file: 32MB";
  const account = `accounts { A { jetstream { ${limits} }, users: [{ user: u, password: p }] } }`;
  const { port } = await configuredServer(t, JETSTREAM, account);
  await assertMailArrives(t, `nats://u:p@127.0.0.1:${port}`);
});

test("a server that wants the TLS handshake first works, and a bad certificate is named", { skip }, async (t) => {
  const env = homeEnv(scratch(t));
  const { cert, key } = makeCertificate(env.HOME);
  const tls = `tls { cert_file: "${cert}", key_file: "${key}" }`;
  const { port } = await configuredServer(t, JETSTREAM, tls, "allow_non_tls: true");
  // Version 2.9 has no `handshake_first`. With TLS in front of it, a client sees the same: no greeting until then.
  const front = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (near) => {
    const far = dial(port, "127.0.0.1").on("error", () => near.destroy());
    near.on("error", () => far.destroy()).pipe(far);
    far.pipe(near);
  });
  await once(front.listen(0, "127.0.0.1").unref(), "listening");
  const url = `tls://localhost:${(front.address() as AddressInfo).port}`;
  assert.match(await doctorSays(env, url), /^broken.*SELF_SIGNED_CERT.*NODE_EXTRA_CA_CERTS/);
  const trusting = { NODE_EXTRA_CA_CERTS: cert, PEERMESH_NATS_URL: url, PEERMESH_TRUST: "laptop" };
  const box = { ...homeEnv(scratch(t)), ...trusting, PEERMESH_MACHINE: "box" };
  const bob = launch([process.execPath, CLI, "listen", "--as", "bob"], box);
  t.after(() => bob.child.kill("SIGKILL"));
  await until(() => bob.output.stderr.includes("Listening"), "bob to listen");
  const laptop = { ...env, ...trusting, PEERMESH_MACHINE: "laptop" };
  await until(async () => (await peermesh(laptop, ["send", "bob@box", "over TLS"])).code === 0, "a send", 60_000);
  await until(() => bob.output.stdout.includes("over TLS"), "the message");
});

test("a server that forbids acknowledgements is reported with the way out", { skip }, async (t) => {
  const user = `{ user: u, password: p, permissions { publish { deny: ["$JS.ACK.>"] } } }`;
  const { port } = await configuredServer(t, JETSTREAM, `authorization { users: [${user}] }`);
  const url = `nats://u:p@127.0.0.1:${port}`;
  const box = machine(t, url, "box", ["laptop"]);
  const [ann] = [await machine(t, url, "laptop").peer("ann"), await box.peer("bob")];
  await sees(ann, "bob@box");
  await ann.send("bob", "hi");
  await box.warned(/forbids this machine's acknowledgements.*both forms of the \$JS\.ACK/);
});

test("the example config allows version 2 ack subjects, for a machine's own stream only", { skip }, async (t) => {
  const folder = scratch(t);
  const { cert } = makeCertificate(folder);
  const env = { ADMIN_PASSWORD: "admin", LAPTOP_PASSWORD: "laptop", BUILDBOX_PASSWORD: "buildbox" };
  const nats = await startNats(folder, -1, { config: join(ROOT, "examples/nats-server.conf"), env });
  t.after(() => nats.end("SIGKILL"));
  const login = { user: "laptop", pass: "laptop", inboxPrefix: "_INBOX_laptop" };
  const raw = await connect({ servers: `localhost:${nats.port}`, ...login, tls: { caFile: cert } });
  t.after(() => raw.close());
  for (const subject of ["$JS.ACK._.hash.PEERMESH_laptop.c.1.1.1.1.0", "$JS.FC._.hash.KV_peermesh.c.id"])
    await assert.rejects(raw.request(subject), /no responders/, subject);
  await assert.rejects(raw.request("$JS.ACK._.hash.PEERMESH_buildbox.c.1.1.1.1.0"), /Permissions Violation/);
});

test("a machine keeps its first default name when the host name changes", { skip }, async (t) => {
  const { url } = await server(t);
  const hostname = t.mock.method(os, "hostname", () => "First.local");
  syncBuiltinESMExports();
  t.after(() => {
    hostname.mock.restore();
    syncBuiltinESMExports();
  });
  const laptop = mesh(t, { nats: { url, trust: ["box"] } });
  await laptop.absent("ann");
  const bob = await machine(t, url, "box").peer("bob");
  const { id } = await bob.send("ann@first", "while you were away");
  hostname.mock.mockImplementation(() => "dhcp-17");
  const ann = await laptop.peer("ann");
  assert.deepEqual([await waitForFinal(bob, id), ann.texts()], ["delivered", ["while you were away"]]);
  assert.match((await ann.send("ann@first", "hi")).detail, /is you/);
  assert.match(await doctorSays(homeEnv(laptop.root), url), /as "first"/);
  await laptop.peer("cy", { nats: { url, machine: "chosen" } });
  await sees(bob, "cy@chosen");
});
