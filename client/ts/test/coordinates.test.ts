import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { after, test } from "node:test";
import { locate, Manager, type Point, Tracker } from "../src/index.js";
import { Network, until, useCluster } from "./cluster.js";
import { packageFolder } from "./repository.js";
import type { World } from "./rink.gen.js";
import { skating } from "./skating.js";

const folder = mkdtempSync(joinPath(tmpdir(), "ambit-"));
cpSync(joinPath(packageFolder, "test/testdata/rink/rink.proto"), joinPath(folder, "rink.proto"));
writeFileSync(
  joinPath(folder, "world.yaml"),
  "name: rink\nmaps:\n  ice: {}\n  pond: {chunk_size: 4, group_chunks: 4, loop: {x: 256}}\n",
);
const { join } = useCluster<World>("rink", folder, "--delay", "100ms");
after(() => rmSync(folder, { recursive: true }));

test("an engine with 32-bit floats keeps small strides 10,000 km out", async (t) => {
  const [ann, operator] = [await join(t), await join(t, { role: "server" })];
  const engine = new Float32Array(3);
  ann.listen({
    add: ({ at }) => engine.set(at),
    origin: (shift) => engine.set(engine.map((metres, axis) => metres - Math.fround(shift[axis] ?? 0))),
  });
  ann.keepOriginWithin(4);
  const id = await ann.spawn({ type: "Ledger", map: "ice", at: [9_999_980.01, -9_999_999.99, 0] });
  await ann.view({ follow: id });
  const ledger = await until(() => ann.entity(id));
  for (const stride of [0.03, 5.5, 0.01, 5.5, 0.02]) {
    engine[0] = (engine[0] ?? 0) + stride;
    await ann.set(ledger, { at: engine as unknown as Point });
  }
  assert.deepEqual((await operator.get(id)).at, [9_999_991.07, -9_999_999.99, 0]);
  assert.deepEqual(ann.coordinates.origin, [9_999_991, -10_000_000, 0]);
  assert.ok(Math.abs((engine[0] ?? 0) - 0.07) < 1e-5 && Math.abs(ledger.x - 0.07) < 1e-8);
  assert.deepEqual(ledger.toJSON().at, ledger.mapAt);
});

test("every command counts its positions from the origin, and a repeated view stays where it was", async (t) => {
  const network = new Network();
  const [shifted, plain] = [
    await join(t, { role: "server", WebSocket: network.WebSocket }),
    await join(t, { role: "server" }),
  ];
  shifted.setOrigin([5e6, 0, 0]);
  const isAt = async (id: string, x: number) =>
    assert.deepEqual([(await plain.get(id)).at[0], (await shifted.get(id)).at[0]], [5e6 + x, x]);
  const id = await shifted.spawn({ type: "Ledger", map: "ice" });
  await isAt(id, 0);
  await shifted.set(id, { at: [2, 0, 0] });
  await isAt(id, 2);
  await shifted.teleport(id, { at: [3, 0, 0] });
  await isAt(id, 3);
  const [made] = await shifted.transact([{ op: "spawn", type: "Ledger", map: "ice", at: [9, 0, 0] }]);
  await isAt(made?.id ?? "", 9);
  const { entities } = await shifted.list({
    map: "ice",
    box: [
      [2, -1, -1],
      [4, 1, 1],
    ],
  });
  assert.deepEqual(
    entities.map((found) => found.id),
    [id],
  );
  await assert.rejects(shifted.set(id, { at: [1, Number.NaN, 0] }), { code: "invalid" });
  assert.throws(() => shifted.setOrigin([0, Infinity, 0]), /not a position/);
  assert.throws(() => shifted.keepOriginWithin(-1), /radius/);

  await shifted.view({ map: "ice", at: [0, 0, 0] });
  await shifted.waitSynced();
  shifted.setOrigin([0, 0, 0]);
  network.cut();
  network.mend();
  await until(() => shifted.heard.includes("resumed"));
  assert.equal(shifted.entity(id)?.x, 5e6 + 3);
});

test("a key holds for a move beyond the period, whether or not its sender sees the entity", async (t) => {
  const operator = await join(t, { role: "server" });
  const id = await operator.spawn({ type: "Ledger", map: "pond", at: [0, 300, 0] });
  const keyed = { at: [-3, 300, 0], key: "once" } as const;
  await operator.set(id, keyed);
  await operator.set(id, { at: [5, 300, 0] });
  await operator.view({ map: "pond", at: [0, 300, 0] });
  await until(() => operator.entity(id));
  await operator.set(id, keyed);
  assert.deepEqual((await operator.get(id)).at, [5, 300, 0]);
});

test("a predicted player crosses a seam with no correction and no jump, while the origin moves", async (t) => {
  const client = await join(t);
  const manager = new Manager(client);
  const controls = { push: 0 };
  const skaters = manager.register(skating, () => controls);
  client.keepOriginWithin(2);
  const id = await client.spawn({ type: "Skater", map: "pond", at: [250, 100, 0] });
  await client.view({ follow: id });
  const skater = await until(() => client.entity(id, "Skater"));
  const shown: number[] = [];
  const play = (done: () => unknown) =>
    until(() => {
      manager.frame();
      shown.push(manager.at(skater).x + client.coordinates.origin[0]);
      assert.equal(skaters.state(skater)?.at[0], manager.at(skater).x);
      return done();
    });
  await play(() => skater.fields.motion?.at.length);
  controls.push = 8.1;
  await play(() => skater.mapAt[0] > 6 && skater.mapAt[0] < 100);
  assert.ok(shown.every((x, i) => x >= (shown[i - 1] ?? 250) - 1e-6 && x < 300) && (shown.at(-1) ?? 0) > 262);
  assert.ok(client.coordinates.origin[0] > 256);
  assert.equal(skaters.corrections, 0);
});

test("an entity stays shown as it crosses a seam between loaded chunks", async (t) => {
  const [viewer, operator] = [await join(t, { role: "spectator" }), await join(t, { role: "server" })];
  const told: string[] = [];
  const tracker = new Tracker(viewer, {
    show: () => told.push("show"),
    hide: () => told.push("hide"),
    cross: (_, from, to) => told.push(`${from.x} to ${to.x}`),
  });
  const chunk = (x: number) => ({ map: "pond", x, y: 0, z: 0 });
  tracker.load(chunk(-1), chunk(0));
  await viewer.view({ map: "pond", at: [0, 0, 0] });
  viewer.setOrigin([101, 0, 0]);
  const id = await operator.spawn({ type: "Ledger", map: "pond", at: [1, 1, 1] });
  const ledger = await until(() => viewer.entity(id));
  await operator.set(id, { at: [-0.5, 1, 1] });
  await until(() => ledger.x === -101.5);
  const locator = { chunk: chunk(63), block: { x: 255, y: 1, z: 1 } };
  assert.deepEqual([tracker.locator(ledger), locate(viewer, "pond", ledger.at)], [locator, locator]);
  tracker.unload(chunk(63));
  assert.deepEqual(told, ["show", "0 to 63", "hide"]);
});
