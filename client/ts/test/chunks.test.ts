import assert from "node:assert/strict";
import { test } from "node:test";
import { type Client, locate, Tracker } from "../src/index.js";
import { until } from "./cluster.js";
import type { World } from "./harbour.gen.js";
import { useHarbour } from "./scene.js";

const { scene } = useHarbour();

function track(client: Client<World>) {
  const told: string[] = [];
  const tracker = new Tracker(client, {
    show: ({ type }) => told.push(`show ${type}`),
    hide: ({ type }) => told.push(`hide ${type}`),
    cross: ({ type }, from, to) => told.push(`cross ${type} ${from.x} ${to.x}`),
  });
  return { tracker, told };
}

test("a locator is right for negative positions, and for instances", async (t) => {
  const { operator } = await scene(t);
  assert.deepEqual(locate(operator, "wreck/7", [-0.01, -4, 4]), {
    chunk: { map: "wreck/7", x: -1, y: -1, z: 1 },
    block: { x: -1, y: -4, z: 4 },
  });
  assert.equal(locate(operator, "market", [1, 0, 0]).chunk.x, 2);
});

test("an entity is shown only while its chunk is loaded and it is not concealed", async (t) => {
  const { at, operator, player, barrel } = await scene(t);
  const { client, sailor } = await player();
  const { tracker, told } = track(client);
  const id = await barrel(13);
  await until(() => client.entity(id));
  const chunk = (x: number) => locate(client, "coast", at(x)).chunk;
  assert.deepEqual(told, []);

  tracker.load(chunk(10));
  client.move(sailor, at(12));
  assert.deepEqual(told.splice(0), ["show Sailor", "cross Sailor 2 3", "hide Sailor"]);
  tracker.conceal(sailor, true);
  tracker.load(chunk(12));
  assert.deepEqual([tracker.shown(sailor), tracker.locator(sailor)?.block.x], [false, 12]);
  await operator.destroy(id);
  await until(() => !client.entity(id));
  tracker.conceal(sailor, false);
  tracker.unload(chunk(12));
  assert.deepEqual(told, ["show Barrel", "hide Barrel", "show Sailor", "hide Sailor"]);
});

test("a box is shown from any chunk that it overlaps, as it is turned", async (t) => {
  const { at, operator, spectator } = await scene(t);
  const viewer = await spectator();
  const { tracker, told } = track(viewer);
  tracker.load(locate(viewer, "coast", at(60)).chunk);
  const id = await operator.spawn({ type: "Ferry", map: "coast", at: at(10) });
  await until(() => told.length === 1);
  await operator.set(id, { fields: { bearing: 90 } });
  await until(() => told.length === 2);
  tracker.load(locate(viewer, "coast", at(10, 50)).chunk);
  assert.deepEqual(told, ["show Ferry", "hide Ferry", "show Ferry"]);
});
