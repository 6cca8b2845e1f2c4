/** The server runs on examples/nats-server.conf, with a certificate made here. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { mailboxId } from "../../../src/mailbox/id.js";
import { encodePackets } from "../../../src/transport/packet.js";
import { CLI, homeEnv, launch, peermesh, ROOT } from "../../support/cli.js";
import { assertCopy, TEN_MIB, writeSample } from "../../support/files.js";
import { type NatsServer, NO_NATS as skip, startNats } from "../../support/nats.js";
import { scratch, until } from "../../support/scratch.js";

const PASSWORDS = {
  ADMIN_PASSWORD: "admin-secret",
  LAPTOP_PASSWORD: "laptop-secret",
  BUILDBOX_PASSWORD: "buildbox-secret",
};
const folder = scratch({ after: () => {} } as never);
const certificate = join(folder, "server.pem");
let nats: NatsServer;

function home(machine: string, user = machine, password = `${user}-secret`) {
  const env = homeEnv(join(folder, machine));
  mkdirSync(env.HOME, { recursive: true });
  const url = `tls://${user}:${password}@localhost:${nats.port}`;
  return {
    ...env,
    NODE_EXTRA_CA_CERTS: certificate,
    PEERMESH_NATS_URL: url,
    PEERMESH_MACHINE: machine,
    PEERMESH_TRUST: "laptop,buildbox,vip",
  };
}

async function listening(t, env, name: string) {
  const { child, output } = launch([process.execPath, CLI, "listen", "--as", name, "--json"], env);
  t.after(() => child.kill("SIGKILL"));
  await until(() => output.stderr.includes("Listening"), `${name} to listen`);
  return output;
}

before(async () => {
  if (skip) return;
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  const files = ["-keyout", "server-key.pem", "-out", "server.pem"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, ...files], {
    cwd: folder,
    stdio: "pipe",
  });
  nats = await startNats(folder, -1, { config: join(ROOT, "examples/nats-server.conf"), env: PASSWORDS });
});
after(() => nats?.end("SIGKILL"));

test("doctor asks for nats-setup, and after it two machines talk over TLS", { skip }, async (t) => {
  assert.match((await peermesh(home("laptop"), ["doctor"])).stdout, /broken +nats[\s\S]*peermesh nats-setup laptop/);
  assert.equal((await peermesh(home("admin"), ["nats-setup", "laptop", "buildbox"])).code, 0);
  assert.match((await peermesh(home("laptop"), ["doctor"])).stdout, /ok +nats/);
  const bob = await listening(t, home("buildbox"), "bob");
  await until(
    async () => (await peermesh(home("laptop"), ["list"])).stdout.includes("bob@buildbox"),
    "bob to be listed",
  );
  assert.equal((await peermesh(home("laptop"), ["send", "bob", "hello"])).code, 0);
  await until(() => bob.stdout.includes('"name":"cli@laptop"'), "the message");

  const samples = [writeSample(folder, "big", TEN_MIB - 1), writeSample(folder, "small", 1)];
  const flags = samples.flatMap(({ path }) => ["--file", path]);
  // On a slow machine a command may end before its upload has. The next one goes on with it.
  await until(async () => {
    assert.equal((await peermesh(home("laptop"), ["send", "bob", "logs", "--id", "logs", ...flags])).code, 0);
    return bob.stdout.includes('"files"');
  }, "the files");
  const { files } = JSON.parse(bob.stdout.trim().split("\n")[1]);
  for (const [at, sample] of samples.entries()) assertCopy(files[at], sample);
  assert.doesNotMatch(nats.output(), /Violation.*(OBJ_|\$O\.)/);
});

test("wrong credentials and a wrong URL are told once and with no secret, and local mail goes on", {
  skip,
}, async (t) => {
  const wrong = home("intruder", "laptop", "wrong-secret");
  const ann = await listening(t, wrong, "ann");
  const runs = [await peermesh(wrong, ["send", "ann", "local"]), await peermesh(wrong, ["doctor"])];
  assert.match(runs[0].stdout, /^(delivered|queued)/);
  assert.match(runs[1].stdout, /broken +nats.*Authorization[\s\S]*Check the credentials/);
  for (const url of ["http://user:wrong-secret@localhost", "nats://user:wrong/secret@localhost"]) {
    runs.push(
      await peermesh({ ...wrong, PEERMESH_NATS_URL: url }, ["doctor"]),
      await peermesh({ ...wrong, PEERMESH_NATS_URL: url }, ["list"]),
    );
    for (const { stdout, stderr } of runs.slice(-2)) assert.match(stdout + stderr, /"nats.url" must be like/);
  }
  await until(() => ann.stdout.includes("local"), "the local message");
  assert.equal(ann.stderr.match(/NATS at/g).length, 1);
  assert.doesNotMatch(JSON.stringify([ann, runs]), /secret/);
});

test("a machine can neither pose as another nor read its mail", { skip }, async (t) => {
  const bob = mailboxId("client", "bob");
  assert.equal((await peermesh(home("laptop"), ["send", "bob@buildbox", "waiting"])).code, 0);
  const tls = { ca: readFileSync(certificate, "utf8") };
  const raw = await connect({
    servers: `localhost:${nats.port}`,
    user: "laptop",
    pass: "laptop-secret",
    inboxPrefix: "_INBOX_laptop",
    tls,
  });
  t.after(() => raw.close());
  const about = {
    from: "session-x",
    to: bob,
    epoch: "e",
    seq: 1,
    prev: 0,
    id: "m",
    sentAt: Date.now(),
    expiresAt: 9e12,
  };
  const forged = encodePackets([
    { kind: "mail", ...about, name: "x", project: "", text: "forged", wake: true, hops: 1 },
  ]);
  const asVip = `peermesh.buildbox.${bob}.vip`;
  for (const subject of [
    asVip,
    "$KV.peermesh.buildbox.session-x",
    "$JS.API.STREAM.MSG.GET.PEERMESH_buildbox",
    "$JS.API.DIRECT.GET.PEERMESH_buildbox",
    "$JS.API.CONSUMER.CREATE.PEERMESH_buildbox.spy",
    `$JS.API.CONSUMER.MSG.NEXT.PEERMESH_buildbox.${bob}`,
    "$JS.API.STREAM.CREATE.COPY",
    "$JS.API.STREAM.UPDATE.PEERMESH_laptop",
  ]) {
    await assert.rejects(raw.request(subject, forged), /Permissions Violation/, subject);
  }
  for (const subject of ["peermesh.buildbox.>", "_INBOX_buildbox.>", ">"]) {
    assert.match(String(await raw.subscribe(subject).closed), /Permissions Violation/, subject);
  }
  // Its own consumers could carry its own bytes to a subject that it may not publish to.
  await raw.request("peermesh.laptop.session-x.laptop", forged);
  const { consumers } = await jetstreamManager(raw, { checkAPI: false });
  const filter_subject = "peermesh.laptop.session-x.*";
  await consumers.add("PEERMESH_laptop", { durable_name: "mule", filter_subject, ack_policy: "explicit" });
  raw.publish("$JS.API.CONSUMER.MSG.NEXT.PEERMESH_laptop.mule", "1", { reply: asVip });
  await raw.request("$KV.peermesh.laptop.session-x", forged);
  await consumers.add("KV_peermesh", {
    name: "mule",
    filter_subject: "$KV.peermesh.laptop.session-x",
    deliver_subject: asVip,
    ack_policy: "none",
  });

  const heard = await listening(t, home("buildbox"), "bob");
  await peermesh(home("laptop"), ["send", "bob@buildbox", "the last"]);
  await until(() => heard.stdout.includes("the last"), "the honest mail");
  assert.match(heard.stdout, /waiting/);
  assert.doesNotMatch(heard.stdout, /forged|@vip/);
});
