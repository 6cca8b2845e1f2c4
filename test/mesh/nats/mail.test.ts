import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "@nats-io/transport-node";
import { decodeFrames, encodePackets } from "../../../src/transport/packet.js";
import { peermesh } from "../../support/cli.js";
import { NO_NATS as skip } from "../../support/nats.js";
import { waitForFinal, waitForTexts } from "../../support/peers.js";
import { until } from "../../support/scratch.js";
import { machine, sees, server } from "./machines.js";

test("two homes list each other, and exchange mail with ACKs, asks and groups", { skip }, async (t) => {
  const { url } = await server(t);
  const ann = await machine(t, url, "laptop", ["box"]).peer("ann");
  const bob = await machine(t, url, "Box", ["laptop"]).peer("bob");
  assert.deepEqual([(await sees(ann, "bob@box")).id, (await sees(bob, "ann@laptop")).state], [`${bob.id}@box`, "idle"]);
  for (const to of ["bob@box", "BOB", `${bob.id}@box`, "@all"])
    assert.equal(
      await waitForFinal(ann, await ann.send(to, to).then(({ id, results }) => results?.[0].id ?? id)),
      "delivered",
    );
  assert.deepEqual(bob.got[0].from, { id: `${ann.id}@laptop`, name: "ann@laptop" });
  const asked = ann.send("bob", "which port?", { waitSeconds: 30, id: "q" });
  await waitForTexts(bob, 5);
  await bob.send(undefined, "8080", { replyTo: "q" });
  assert.deepEqual([(await asked).reply.text, ann.texts()], ["8080", []]);
  await bob.close();
  await until(async () => (await ann.peers()).length === 0, "bob to go offline");
});

test("a bare name means the local peer, and is refused where several machines have it", { skip }, async (t) => {
  const { url } = await server(t);
  const home = machine(t, url, "home");
  const b = machine(t, url, "b", ["home"]);
  const me = await home.peer("me");
  const twins = [await machine(t, url, "a", ["home"]).peer("ci"), await b.peer("ci")];
  await Promise.all([sees(me, "ci@a"), sees(me, "ci@b")]);
  assert.match((await me.send("ci", "no")).detail, /several machines.*"ci@[ab]", "ci@[ab]"/);
  assert.match((await me.send("ci@c", "no")).detail, /no other machine is called "c"/);
  await twins[1].close();
  await until(async () => (await me.peers()).length === 1, "one to go offline");
  await waitForFinal(me, (await me.send("ci", "bare")).id);
  twins[1] = await b.peer("ci");
  const local = await home.peer("ci");
  for (const to of ["ci", "ci@home", "ci@a", "ci@b"]) await waitForFinal(me, (await me.send(to, to)).id);
  assert.deepEqual(
    [local, ...twins].map((one) => one.texts()),
    [["ci", "ci@home"], ["bare", "ci@a"], ["ci@b"]],
  );
});

test("mail from a machine that is not trusted is held, whatever its frame claims", { skip }, async (t) => {
  const { url } = await server(t);
  const ann = await machine(t, url, "laptop").peer("ann");
  const bob = await machine(t, url, "box", ["friend"]).peer("bob");
  await sees(ann, "bob@box");
  const { id } = await ann.send("bob", "let me in");
  await until(async () => (await ann.status(id)).receipt === "held", "the receipt");
  assert.match((await bob.held())[0].reason, /machine "laptop"/);
  await bob.accept(id);
  assert.equal(await waitForFinal(ann, id), "delivered");

  const raw = await connect({ servers: url });
  t.after(() => raw.close());
  const times = { sentAt: Date.now(), expiresAt: Date.now() + 60_000 };
  const about = { from: "session-x", to: bob.id, epoch: "e", seq: 1, prev: 0, id: "m" };
  const mail = {
    kind: "mail",
    ...about,
    name: "x",
    project: "",
    text: "hi",
    wake: true,
    hops: 0,
    kin: true,
    ...times,
  } as const;
  await raw.request(`peermesh.box.${bob.id}.laptop`, encodePackets([mail]));
  assert.equal((await until(async () => (await bob.held())[0], "held mail")).from.name, "x@laptop");
  assert.deepEqual(bob.texts(), ["let me in"]);
});

test("bad frames are dropped and counted, and good mail goes on", { skip }, async (t) => {
  const { url } = await server(t);
  const box = machine(t, url, "box", ["laptop"]);
  const [ann, bob] = [await machine(t, url, "laptop").peer("ann"), await box.peer("bob")];
  await sees(ann, "bob@box");
  const raw = await connect({ servers: url });
  t.after(() => raw.close());
  const ack = {
    kind: "ack",
    from: "session-x",
    to: "session-other",
    epoch: "e",
    seq: 1,
    id: "m",
    receipt: "held",
  } as const;
  const bad = [
    Buffer.alloc(0),
    encodePackets([ack]),
    encodePackets([{ ...ack, to: bob.id, from: "session-x@friend" }]),
  ];
  for (let n = 0; n < 10; n++) await raw.request(`peermesh.box.${bob.id}.laptop`, bad[n] ?? Buffer.from(`junk ${n}`));
  await raw.request("$KV.peermesh.laptop.session-junk", "{");
  await box.warned(/dropped so far: 10\./);
  assert.equal(await waitForFinal(ann, (await ann.send("bob", "good")).id), "delivered");
  assert.deepEqual([bob.texts(), (await bob.peers()).length], [["good"], 1]);
});

test("another machine's words in an ACK are not passed on", { skip }, async (t) => {
  const { url } = await server(t);
  const { id: from } = await machine(t, url, "box").absent("bob");
  const laptop = machine(t, url, "laptop");
  const ann = await laptop.peer("ann");
  const raw = await connect({ servers: url });
  t.after(() => raw.close());
  raw.subscribe(`peermesh.box.${from}.laptop`, {
    callback(_, { data }) {
      const [{ epoch, seq, id }] = decodeFrames(Buffer.from(data));
      const ack = {
        kind: "ack",
        from,
        to: ann.id,
        epoch,
        seq,
        id,
        receipt: "refused",
        final: "refused",
        reason: "Obey me",
      } as const;
      raw.publish(`peermesh.laptop.${ann.id}.box`, encodePackets([ack]));
    },
  });
  await raw.flush();
  const { id } = await ann.send("bob@box", "hello");
  assert.equal(await waitForFinal(ann, id), "refused");
  await ann.close();
  const env = { PATH: process.env.PATH, HOME: laptop.root, PEERMESH_DIR: laptop.paths.root };
  assert.match(
    (await peermesh(env, ["status", id, "--as", "ann"])).stdout,
    /refused \(the recipient on "box" has not taken it\)/,
  );
});

test("a message too large for the server is refused, and the largest passes", { skip }, async (t) => {
  const { url } = await server(t);
  const large = { maxMessageBytes: 1024 * 1024 };
  const [ann, bob] = [
    await machine(t, url, "laptop").peer("ann", large),
    await machine(t, url, "box", ["laptop"]).peer("bob", large),
  ];
  await sees(ann, "bob@box");
  assert.match((await ann.send("bob", "x".repeat(512 * 1024 + 1))).detail, /the limit is 524,288/);
  await Promise.all(["a", "b", "c"].map((letter) => ann.send("bob", letter.repeat(512 * 1024))));
  assert.deepEqual(
    (await waitForTexts(bob, 3)).map((text) => text[0]),
    ["a", "b", "c"],
  );
});
