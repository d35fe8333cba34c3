import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Manager, type Point } from "../src/index.js";
import { Network, until, useCluster } from "./cluster.js";
import type { World } from "./rink.gen.js";
import { skating } from "./skating.js";

const { join } = useCluster<World>("rink", "--delay", "150ms", "--jitter", "30ms", "--shards", "2");

async function skate(t: TestContext, at: Point, model = skating) {
  const network = new Network();
  const client = await join(t, { WebSocket: network.WebSocket });
  const manager = new Manager(client, { smoothingMs: 1000 });
  const controls = { push: 0 };
  const skaters = manager.register(model, () => controls);
  const id = await client.spawn({ type: "Skater", map: "ice", at });
  await client.view({ follow: id });
  const skater = await until(() => client.entity(id, "Skater"));
  const shown = () => manager.at(skater);
  const play = (done: () => unknown) =>
    until(() => {
      manager.frame();
      return done();
    });
  await play(() => skater.fields.motion?.at.length);
  return { network, client, manager, controls, skaters, skater, shown, play };
}

test("a predicted player responds on the same frame, and crosses a border with no correction", async (t) => {
  const { manager, controls, skaters, skater, shown, play } = await skate(t, [36, 10, 10]);
  controls.push = 8.1;
  manager.frame(performance.now() + 1);
  assert.ok(shown().x > 36 && skater.x === 36);
  await play(() => skater.x > 48);
  assert.ok(shown().x > skater.x && (skaters.state(skater)?.speed ?? 0) > 7.9);
  controls.push = 0;
  await play(() => Math.abs(shown().x - skater.x) < 0.01);
  assert.equal(skaters.corrections, 0);
});

test("a push from the authority is smoothed, and a teleport snaps", async (t) => {
  const { client, skaters, skater, shown, play } = await skate(t, [10, 1010, 10]);
  const shoved = client.call(skater, "Shove");
  await play(() => skater.y === 1013);
  assert.ok(shown().y < 1012.9, `it jumped to ${shown().y}`);
  await play(() => shown().y === 1013);
  await shoved;

  const operator = await join(t, { role: "server" });
  const teleported = operator.teleport(skater.id, { at: [20, 1020, 10] });
  await play(() => skater.y === 1020);
  assert.deepEqual([shown().x, shown().y, skaters.corrections], [20, 1020, 1]);
  await teleported;
});

test("prediction stands still in an outage, and carries on after it", async (t) => {
  const { network, client, controls, skater, shown, play } = await skate(t, [10, 2010, 10]);
  controls.push = 4;
  await play(() => skater.x > 11);
  network.cut();
  await play(() => network.dials > 2);
  const stoppedAt = shown().x;
  await play(() => network.dials > 3);
  assert.ok(shown().x - stoppedAt < 0.25);
  network.mend();
  await play(() => client.connected && skater.x > stoppedAt + 2);
  controls.push = 0;
  await play(() => Math.abs(shown().x - skater.x) < 0.01);
});

test("a call finds the skater where it was predicted, and says where it was drawn", async (t) => {
  const { client, manager, controls, skaters, skater, shown, play } = await skate(t, [34, 3010, 10]);
  controls.push = 8;
  await play(() => shown().x > 37);
  for (let shots = 0; shots < 5; shots++) {
    const { x } = shown();
    let pose: { state: { at: readonly number[] }; origin_x: number } | undefined;
    const posed = client.call(skater, "Pose", {}, manager.aim(skater, { from: skater.at, direction: [1, 0, 0] }));
    const answered = posed.then((result) => (pose = result));
    await play(() => pose);
    const { state, origin_x } = await answered;
    // The picture is up to a step behind the newest input.
    const ahead = (state.at[0] ?? 0) - x;
    assert.ok(ahead > -1e-9 && ahead < 0.9 && Math.abs(origin_x - x) < 0.011, `drawn at ${x}: ${ahead}, ${origin_x}`);
  }
  assert.equal(skaters.corrections, 0);
});

test("a step reads the entity's fields, and a skater at rest sends nothing", async (t) => {
  const { client, controls, skaters, skater, shown, play } = await skate(t, [10, 4010, 10]);
  const operator = await join(t, { role: "server" });
  await operator.set(skater.id, { fields: { frozen: true } });
  await play(() => skater.fields.frozen);
  const inputs = t.mock.method(client, "input");
  controls.push = 8;
  await play(() => inputs.mock.callCount() > 10);
  assert.deepEqual([shown().x, skater.x, skaters.corrections], [10, 10, 0]);

  controls.push = 0;
  let [sent, sentAtMs] = [0, 0];
  await play(() => {
    if (inputs.mock.callCount() !== sent) [sent, sentAtMs] = [inputs.mock.callCount(), client.now()];
    return client.now() - sentAtMs > 500;
  });
});

test("what an input spawns is shown at once, and is taken over or withdrawn", async (t) => {
  let predictions = 0;
  const { manager, controls, play } = await skate(t, [10, 6010, 10], {
    ...skating,
    spawns(state, { push }) {
      // Each push lasts for one input, and the authority spawns only for a push of 3.
      controls.push = 0;
      predictions += Math.sign(push);
      return push > 0 ? [{ type: "Walker", path: () => skating.position(state) }] : [];
    },
  });
  manager.interpolate("Walker");
  const endings: string[] = [];
  manager.listen({ remove: (_, ending) => endings.push(ending) });
  const walkers = () => [...manager.drawables].filter(({ type }) => type === "Walker");

  controls.push = 3;
  await play(() => predictions === 1);
  const [predicted] = walkers();
  assert.ok(predicted && !predicted.entity);
  await play(() => predicted.entity ?? endings.length);
  controls.push = 2;
  await play(() => endings.length);
  assert.deepEqual([predictions, endings, walkers().map((walker) => walker === predicted)], [2, ["withdrawn"], [true]]);
});
