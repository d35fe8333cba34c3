import assert from "node:assert/strict";
import { test } from "node:test";
import { CommandError } from "../src/index.js";
import { until } from "./cluster.js";
import { useHarbour } from "./scene.js";

const { scene } = useHarbour();

test("an entity is added, moved, changed and removed, once each", async (t) => {
  const { at, operator, spectator, barrel } = await scene(t);
  const viewer = await spectator();
  const id = await barrel();
  const entity = await until(() => viewer.entity(id, "Barrel"));
  await operator.set(id, { at: at(25.004), fields: { stock: 3 } });
  await until(() => entity.fields.stock === 3 && entity.x === 25);
  assert.ok(Math.abs(viewer.now() - entity.time) < 10_000);
  await operator.destroy(id);
  await until(() => !viewer.entity(id));
  assert.deepEqual(viewer.heard, [`add ${id}`, `move ${id} ${at(25)}`, `change ${id} stock 3`, `destroy ${id}`]);
});

test("strings of every awkward length arrive byte for byte", async (t) => {
  const { operator, spectator, barrel } = await scene(t);
  const viewer = await spectator();
  const id = await barrel();
  const entity = await until(() => viewer.entity(id, "Barrel"));
  const lengths = [0, 31, 32, 127, 128, 255, 256, 16_383, 16_384];
  const marks = lengths.flatMap((n) => ["x".repeat(n), "🐳".repeat(n >> 2) + "x".repeat(n & 3)]);
  for (const [i, mark] of [...marks, "\ufeffmarked"].entries()) {
    await operator.set(id, { fields: { mark, litres: i + 0.5 } });
    await until(() => entity.fields.litres === i + 0.5);
    assert.equal(entity.fields.mark, mark);
  }
});

test("a small edit to long bytes reaches the replica, and an oversized write costs nobody the connection", async (t) => {
  const { operator, spectator, barrel } = await scene(t);
  const viewer = await spectator();
  const id = await barrel();
  const contents = Uint8Array.from({ length: 32_768 }, (_, i) => (i * i) >> 3);
  await operator.set(id, { fields: { contents, stock: 1 } });
  const entity = await until(() => viewer.entity(id, "Barrel"));
  await until(() => entity.fields.stock === 1);

  await assert.rejects(operator.set(id, { fields: { contents: Buffer.alloc(5 << 20) } }), { code: "too_large" });
  await operator.set(id, { fields: { stock: 2 }, edit: [{ field: "contents", offset: 900, bytes: Buffer.of(1, 2) }] });
  await until(() => entity.fields.stock === 2);
  contents.set([1, 2], 900);
  assert.deepEqual(entity.bytes("contents"), contents);
});

test("an owner sees its writes at once and gets no echo", async (t) => {
  const { at, operator, spectator, player } = await scene(t);
  const { client, sailor, id } = await player();
  const viewer = await spectator();
  client.move(sailor, at(11.006), { yaw: -1.5 });
  const written = client.set(sailor, { fields: { motto: "ahoy" } });
  assert.deepEqual([sailor.x, sailor.fields.yaw, sailor.fields.motto], [11.01, 358.59375, "ahoy"]);
  await written;
  await operator.set(id, { fields: { stamina: 1 } });
  const seen = await until(() => viewer.entity(id, "Sailor"));
  await until(() => sailor.fields.stamina === 1 && seen.fields.yaw === 358.59375 && seen.x === 11.01);
  assert.deepEqual(client.heard, [`add ${id}`, `change ${id} stamina 1`]);
});

test("values that are not numbers are refused and change nothing", async (t) => {
  const { at, player } = await scene(t);
  const { client, sailor } = await player();
  for (const change of [{ fields: { yaw: NaN } }, { fields: { yaw: Infinity } }, { at: [1e300, 0, 0] as const }]) {
    await assert.rejects(client.set(sailor, change), { code: "invalid" });
    assert.deepEqual([sailor.at, sailor.fields.yaw], [at(10), 0]);
  }
  await assert.rejects(client.destroy("not an id"), { code: "invalid" });
});

test("a move that is refused is reported and corrected", async (t) => {
  const { at, player } = await scene(t);
  const { client } = await player();
  const id = await client.spawn({ type: "Dinghy", map: "coast", at: at(10) });
  const dinghy = await until(() => client.entity(id));
  client.move(dinghy, at(900));
  assert.equal(dinghy.x, 900);
  await until(() => dinghy.x === 10 && client.heard.some((line) => line.startsWith("refused")));
});

test("private fields follow ownership", async (t) => {
  const { operator, player } = await scene(t);
  const [ann, bob] = [await player(), await player()];
  await operator.set(ann.id, { fields: { orders: "north", "kit.coins": 2n ** 63n - 1n } });
  await until(() => ann.sailor.fields["kit.coins"] === "9223372036854775807");
  const seen = await until(() => bob.client.entity(ann.id, "Sailor"));
  assert.equal("orders" in seen.fields, false);
  await operator.own(ann.id, bob.client.session?.user ?? "");
  await until(() => seen.fields.orders === "north" && !("orders" in ann.sailor.fields));
});

test("a reference resolves when its target arrives, by id or by name", async (t) => {
  const { at, operator, player } = await scene(t);
  const { client, sailor, id } = await player();
  const far = await operator.spawn({ type: "Barrel", map: "coast", at: at(500), name: "far" });
  await operator.set(id, { fields: { following: { id: far } } });
  await until(() => sailor.fields.following);
  assert.equal(client.resolve(sailor, sailor.fields.following), undefined);
  await operator.teleport(far, { at: at(12) });
  assert.equal((await until(() => client.resolve(sailor, sailor.fields.following))).id, far);
  assert.equal(client.resolve(sailor, { name: "far" })?.id, far);
  await operator.teleport(far, { map: "caves", at: at(12) });
  await until(() => !client.entity(far));
  assert.equal(client.resolve(sailor, { name: "far" }), undefined);
});

test("a served call gets its result or its error", async (t) => {
  const { operator, player } = await scene(t);
  const { client, sailor } = await player();
  const answers: Promise<void>[] = [];
  operator.listen({
    call(called) {
      if (called.method !== "Trade") return;
      const { amount } = called.args;
      answers.push(
        operator.answer(called, amount > 0 ? { cost: amount * 3 } : new CommandError("conflict", "sold out")),
      );
    },
  });
  await operator.serve(["Sailor.Trade"]);
  assert.deepEqual(await client.call(sailor, "Trade", { goods: "rum", amount: 2 }), { cost: "6" });
  await assert.rejects(client.call(sailor, "Trade"), { code: "conflict", message: "sold out" });
  await Promise.all(answers);
});

test("calls and every write of a NOTIFY_ALWAYS field come in order, before the removal", async (t) => {
  const { operator, spectator, player } = await scene(t);
  const { client, sailor, id } = await player();
  const viewer = await spectator();
  await Promise.all([1, 1, 2].map((signal) => client.set(sailor, { fields: { signal } })));
  await Promise.all([operator.call(id, "Flare"), operator.destroy(id)]);
  await until(() => !viewer.entity(id));
  const signals = [1, 1, 2].map((signal) => `change ${id} signal ${signal}`);
  assert.deepEqual(viewer.heard, [`add ${id}`, ...signals, `call ${id} Flare`, `destroy ${id}`]);
});

test("a server's ops take effect, and a key makes one happen once", async (t) => {
  const { at, operator, barrel, player } = await scene(t);
  const [id, parent] = [await barrel(), await barrel(12)];
  const addOne = () => operator.set(id, { key: "once", edit: [{ field: "stock", add: 1 }] });
  await Promise.all([addOne(), operator.hide(id), operator.attach(id, parent), operator.sleep(id)]);
  await addOne();
  await assert.rejects(operator.set(id, { if: { stock: 5 }, fields: { stock: 6 } }), { code: "conflict" });
  const record = await operator.get(id);
  assert.deepEqual([record.hidden, record.asleep, record.parent], [true, true, parent]);

  await Promise.all([operator.show(id), operator.wake(id), operator.set(id, { offset: [1, 0, 0] })]);
  const { entities } = await operator.list({ map: "coast", type: "Barrel", box: [at(12.5, -1), at(14, 1)] });
  assert.deepEqual(
    entities.map((found) => [found.id, found.at, found.fields.stock, found.hidden, found.asleep]),
    [[id, at(13), 1, false, false]],
  );
  assert.equal((await operator.get({ map: "wreck/1", name: "hoard" })).type, "Barrel");
  await operator.spawn({ type: "Barrel", map: "wreck/2", owner: "absent" });
  await assert.rejects(operator.drop("wreck/2", { if_empty: true }), { code: "conflict" });
  const page = await operator.instances("wreck", "wreck/1");
  assert.deepEqual([page.instances, page.next], [[{ name: "wreck/2", players: 0 }], ""]);
  await operator.drop("wreck/1");

  const { client } = await player();
  await operator.kick(client.session?.user ?? "", "mutiny");
  assert.equal((await client.done).reason, "kicked");
  assert.equal(client.heard.at(-1), "disconnected kicked for good");
});

test("more commands than a gateway has room for wait their turn", async (t) => {
  const { operator } = await scene(t);
  const times = await Promise.all(Array.from({ length: 6000 }, () => operator.ping()));
  assert.ok(times.every((time) => time > 0));
});

test("a callback that throws harms neither the replica nor the other listeners", async (t) => {
  const { at, operator, spectator, barrel } = await scene(t);
  const thrown: unknown[] = [];
  const viewer = await spectator({ onError: (error) => thrown.push(error) });
  const fail = () => assert.fail("on purpose");
  const after: string[] = [];
  viewer.listen({ add: fail, move: fail, change: fail });
  viewer.listen({ add: () => after.push("add"), move: () => after.push("move"), change: () => after.push("change") });
  const id = await barrel();
  const entity = await until(() => viewer.entity(id, "Barrel"));
  await operator.set(id, { at: at(11), fields: { stock: 1 } });
  await until(() => entity.fields.stock === 1 && entity.x === 11);
  assert.deepEqual([after, thrown.length], [["add", "move", "change"], 3]);
});

test("a crowd's positions follow its entities as they come, move and go", async (t) => {
  const { at, operator, spectator, barrel } = await scene(t);
  const viewer = await spectator();
  const crowd = viewer.crowd("Barrel");
  await operator.spawn({ type: "Buoy", map: "coast", at: at(9) });
  const ids: string[] = [];
  for (const x of [1, 2, 3]) {
    ids.push(await barrel(x));
    await until(() => crowd.entities.length === x);
  }
  const [first = "", , last = ""] = ids;
  assert.deepEqual([...crowd.positions({ origin: at(0) })], [1, 0, 0, 2, 0, 0, 3, 0, 0]);
  await Promise.all([operator.destroy(first), operator.set(last, { at: at(3, 0.5) })]);
  await until(() => crowd.entities.length === 2 && crowd.entities[1]?.y === at(3, 0.5)[1]);
  assert.deepEqual([...crowd.positions({ origin: at(0) })], [2, 0, 0, 3, 0.5, 0]);
});
