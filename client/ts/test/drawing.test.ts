import assert from "node:assert/strict";
import { test } from "node:test";
import { Manager } from "../src/index.js";
import { until } from "./cluster.js";
import { useHarbour } from "./scene.js";

const { scene, join } = useHarbour(undefined, "--delay", "100ms");

test("a player's own spawn is shown at once, and becomes the real entity", async (t) => {
  const { map, at } = await scene(t);
  const client = await join(t);
  const manager = new Manager(client);
  manager.interpolate("Sailor");
  let id = "";
  const [drawable] = manager.spawn(
    { op: "spawn", type: "Sailor", map, at: at(10) },
    [{ type: "Sailor", path: () => at(10) }],
    (reply) => {
      id = reply instanceof Error ? "" : reply.id;
    },
  );
  assert.equal(drawable?.at.y, at(10)[1]);
  await client.view({ follow: await until(() => id) });
  await until(() => client.entity(id));
  manager.frame();
  assert.deepEqual([drawable?.entity?.id, drawable?.at.y, [...manager.drawables]], [id, at(10)[1], [drawable]]);
});

test("what a player carries is drawn on it, wherever it has just moved", async (t) => {
  const { at, operator, player, barrel } = await scene(t);
  const { client, sailor } = await player();
  const manager = new Manager(client, { smoothingMs: 0 });
  manager.interpolate("Barrel");
  const [lower, upper] = [await barrel(11), await barrel(12)];
  await operator.attach(lower, sailor.id);
  await operator.attach(upper, lower);
  const carried = await until(() => client.entity(upper));
  await until(() => client.offset(carried));
  manager.frame();
  manager.frame();
  client.move(sailor, at(11));
  assert.deepEqual([manager.at(carried).x, carried.x], [13, 12]);
});

test("an entity's removal is drawn after its last position", async (t) => {
  const { at, operator, spectator, barrel } = await scene(t);
  const client = await spectator();
  const manager = new Manager(client);
  manager.interpolate("Barrel");
  const ends: [number, string][] = [];
  manager.listen({ remove: (drawable, ending) => ends.push([drawable.at.x, ending]) });
  const play = (done: () => unknown) =>
    until(() => {
      manager.frame();
      return done();
    });
  const id = await barrel();
  await play(() => manager.drawables.size);
  operator.move(id, at(15));
  const destroyed = operator.destroy(id);
  await play(() => ends.length);
  assert.deepEqual(ends, [[15, "destroyed"]]);
  await destroyed;
});
