import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { CommandError, Manager, type Point } from "../src/index.js";
import { Network, until } from "./cluster.js";
import { useSturdyHarbour } from "./scene.js";

const { crash, scene } = useSturdyHarbour();
let regattas = 0;

/** A Sailor in a viewer's foreground, on a map where six others are enough to put it in the background. */
async function regatta(t: TestContext) {
  // All of this map is in view, so each test has its own instance.
  const stage = await scene(t, `regatta/${++regattas}`);
  const { map, at, operator, spectator, barrel } = stage;
  const id = await operator.spawn({ type: "Sailor", map, at: at(12) });
  const network = new Network();
  const viewer = await spectator({ WebSocket: network.WebSocket });
  const sailor = await until(() => viewer.entity(id, "Sailor"));
  const manager = new Manager(viewer);
  manager.interpolate("Sailor");

  /** Waits while frames run, and keeps every place at which the Sailor was held or drawn. */
  const places: Point[] = [];
  const play = (done: () => unknown) =>
    until(() => {
      manager.frame();
      const { x, y, z } = manager.at(sailor);
      places.push(sailor.at, [x, y, z]);
      return done();
    });
  const crowdOut = async () => {
    const crowd = await Promise.all(Array.from({ length: 6 }, () => barrel()));
    await play(() => sailor.level === "background");
    return crowd;
  };
  const heard = (kinds: RegExp) => viewer.heard.filter((line) => line.includes(id) && kinds.test(line));
  return { ...stage, id, network, viewer, sailor, places, play, crowdOut, heard };
}

type Regatta = Awaited<ReturnType<typeof regatta>>;

/** Things that befall the Sailor or its viewer while a story goes on. None moves the Sailor. */
const upsets: Record<string, (stage: Regatta, meanwhile: () => Promise<unknown>) => Promise<unknown>> = {
  "in calm": (_, meanwhile) => meanwhile(),
  async "over a change of level"({ operator, crowdOut }, meanwhile) {
    const crowd = await crowdOut();
    await Promise.all([meanwhile(), ...crowd.map((id) => operator.destroy(id))]);
  },
  async "over a reconnect"({ network, viewer, play }, meanwhile) {
    network.cut();
    await play(() => !viewer.connected);
    await meanwhile();
    network.mend();
    await play(() => viewer.connected);
  },
  async "over a crash"({ operator, viewer, play }, meanwhile) {
    await meanwhile();
    await crash();
    await play(() => [viewer, operator].every((client) => client.heard.includes("resumed")));
  },
};

for (const [when, upset] of Object.entries(upsets)) {
  test(`a child does not jump when it gets or loses a parent, ${when}`, async (t) => {
    const stage = await regatta(t);
    const { at, operator, barrel, id, sailor, places, play, heard } = stage;
    // The parent is in another group, so the child is handed over.
    const parent = await barrel(35);
    await upset(stage, () => operator.attach(id, parent));
    await play(() => sailor.parent === parent);
    await operator.attach(id, "");
    await play(() => !sailor.parent);
    const frames = places.length + 100;
    await play(() => places.length > frames);
    assert.deepEqual(new Set(places.map(String)), new Set([String(at(12))]));
    assert.deepEqual(heard(/^(add|move|teleport|remove)/), [`add ${id}`]);
  });

  test(`a teleport keeps its mark and snaps though a move follows at once, ${when}`, async (t) => {
    const stage = await regatta(t);
    const { at, operator, id, sailor, places, play, crowdOut, heard } = stage;
    if (when === "in calm") await crowdOut();
    await upset(stage, () =>
      Promise.all([
        operator.teleport(id, { at: at(27) }),
        operator.set(id, { at: at(27.1), fields: { crew: "CREW_RED" } }),
      ]),
    );
    await play(() => sailor.x === 27.1 && places.at(-1)?.[0] === 27.1);
    assert.match(heard(/^(move|teleport)/)[0] ?? "", /^teleport/);
    assert.deepEqual(
      places.filter(([x]) => x !== 12 && x < 27),
      [],
    );
  });

  test(`a list shows only values that were written, in their order, ${when}`, async (t) => {
    const stage = await regatta(t);
    const { operator, id, viewer, sailor, play } = stage;
    // The items are long enough to travel as patches.
    const lists = ["12345", "123", "1239", "81239", "998", "", "7"].map((list) => [...list].map((c) => c.repeat(40)));
    const write = (list: string[]) => operator.set(id, { fields: { "kit.tools": list } });
    const shows = (list: string[] = []) => play(() => String(sailor.fields["kit.tools"]) === String(list));
    for (const list of lists) await Promise.all([write(list), shows(list)]);
    const order: number[] = [];
    viewer.listen({
      change: (_, field, value) => field === "kit.tools" && order.push(lists.map(String).indexOf(String(value))),
    });
    await upset(stage, () => Promise.all(lists.slice(0, -1).map(write)));
    await shows([]);
    assert.deepEqual(order, [...new Set(order)].filter((index) => index >= 0).sort());
  });
}

test("a move between two watched groups is only a move", async (t) => {
  const { at, operator, spectator, barrel } = await scene(t);
  const [viewer, id] = [await spectator(), await barrel(15)];
  const entity = await until(() => viewer.entity(id));
  for (let i = 0; i < 100; i++) await operator.set(id, { at: at(i % 2 ? 15 : 25) });
  await operator.set(id, { at: at(26) });
  await until(() => entity.x === 26);
  assert.deepEqual(
    viewer.heard.filter((line) => !line.startsWith("move")),
    [`add ${id}`],
  );
});

test("an entity that lives for one tick arrives whole or not at all", async (t) => {
  const { at, operator, spectator, barrel } = await scene(t);
  const viewer = await spectator();
  const stocks: unknown[] = [];
  viewer.listen({ add: (entity) => entity.type === "Barrel" && stocks.push(entity.fields.stock) });
  const spawn = () => operator.spawn({ type: "Barrel", map: "coast", at: at(10), fields: { stock: 10 } });
  for (let i = 0; i < 100; i++) await operator.destroy(await spawn());
  const last = await barrel();
  await until(() => viewer.entity(last) && viewer.crowd("Barrel").entities.length === 1);
  assert.deepEqual(
    stocks.filter((stock) => stock !== 10),
    [0],
  );
  const ids = (kind: string) => viewer.heard.flatMap((line) => (line.startsWith(kind) ? line.slice(-16) : [])).sort();
  assert.deepEqual(ids("add"), [...ids("destroy"), last].sort());
});

test("a call never overtakes the state that was written before it", async (t) => {
  const { operator, spectator, player } = await scene(t);
  const [{ id }, viewer] = [await player(), await spectator()];
  const sailor = await until(() => viewer.entity(id, "Sailor"));
  const leads: number[] = [];
  viewer.listen({
    call: (called) => called.method === "Sing" && leads.push((sailor.fields.stamina ?? 0) - Number(called.args.text)),
  });
  for (let n = 101; n <= 200; n++) {
    await Promise.all([operator.set(id, { fields: { stamina: n } }), operator.call(id, "Sing", { text: String(n) })]);
  }
  await until(() => leads.length === 100);
  assert.ok(Math.min(...leads) >= 0);
});

for (const cutOff of [false, true]) {
  test(`an owner's late moves do not undo a teleport${cutOff ? " that it missed in an outage" : ""}`, async (t) => {
    const { at, operator, player, barrel } = await scene(t);
    const network = new Network();
    const { client, sailor, id } = await player({ WebSocket: network.WebSocket });
    const landmark = await barrel(1012);
    const release = network.stall();
    await operator.teleport(id, { at: at(1010) });
    const late = client.set(sailor, { at: at(11) }).catch((error) => error instanceof CommandError && error.code);
    client.move(sailor, at(12));
    if (cutOff) network.cut();
    network.mend();
    release();
    assert.equal(await late, cutOff ? "unknown" : "conflict");
    await until(() => sailor.x === 1010 && client.entity(landmark));
    assert.deepEqual((await operator.get(id)).at, at(1010));
    await client.set(sailor, { at: at(1011) });
    assert.deepEqual((await operator.get(id)).at, at(1011));
  });
}
