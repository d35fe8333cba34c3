import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type Client,
  CommandError,
  type Drawable,
  type Ending,
  type Entity,
  type Level,
  type Listener,
  Manager,
  type Point,
} from "../src/index.js";
import { placed, stagedCoordinates } from "./staged.js";

const frameMs = 10;
const tickMs = 50;
/** Each way. */
const delayMs = 80;

interface Thing {
  id: string;
  type: string;
  level: Level;
  owner: string;
  parent: string;
  heading: number;
  x: number;
  y: number;
  z: number;
  time: number;
  at: Point;
  prediction?: { number: number; index: number };
  offset?: Point;
}

interface Flight {
  readonly drawn: number[];
  ending?: Ending;
}

/** A manager whose client is played by the test, on a clock that the test steps. */
function range(seamAt?: number) {
  const plans = new Map<number, (() => void)[]>();
  const sent: { prediction: number; done(outcome: unknown): void }[] = [];
  let listener: Listener = {};
  let ids = 0;
  const entities = new Map<string, Thing>();
  const client = {
    nowMs: 1_000_000,
    asOf: 0,
    connected: true,
    session: { user: "ann", tickRate: 1000 / tickMs },
    entities,
    coordinates: stagedCoordinates(seamAt),
    now: () => client.nowMs,
    entity: (id: string) => entities.get(id),
    offset: (thing: Thing) => thing.offset,
    send({ op, prediction }: { op: string; prediction: number }, done: (outcome: unknown) => void) {
      if (op === "ping") later(2 * delayMs, () => done({ time: client.nowMs - delayMs }));
      else sent.push({ prediction, done });
    },
    listen(added: Listener) {
      listener = added;
      return () => {};
    },
  };
  const manager = new Manager(client as unknown as Client);
  manager.interpolate("Arrow");
  const flights = new Map<Drawable, Flight>();
  manager.listen({
    add: (drawable) => flights.set(drawable, { drawn: [] }),
    remove: (drawable, ending) => Object.assign(flights.get(drawable) ?? {}, { ending }),
  });

  function later(afterMs: number, plan: () => void): void {
    plans.set(client.nowMs + afterMs, [...(plans.get(client.nowMs + afterMs) ?? []), plan]);
  }

  function run(forMs: number, drawing = true): void {
    for (let passedMs = 0; passedMs < forMs; passedMs += frameMs) {
      client.nowMs += frameMs;
      client.asOf = client.nowMs - delayMs;
      for (const plan of plans.get(client.nowMs) ?? []) plan();
      if (!drawing) continue;
      manager.frame(client.nowMs);
      for (const drawable of manager.drawables) flights.get(drawable)?.drawn.push(drawable.at.x);
    }
  }

  const asEntity = (thing: Thing) => thing as unknown as Entity;

  function make(type: string, more: Partial<Thing> = {}): Thing {
    const blank = { id: `${++ids}`, type, level: "foreground" as Level, owner: "", parent: "", heading: 0, time: 0 };
    const thing = { ...blank, x: 0, y: 0, z: 0, at: [0, 0, 0] as Point, ...more };
    return Object.defineProperty(placed(thing, client.coordinates), "at", { get: () => [thing.x, thing.y, thing.z] });
  }

  function add(thing: Thing): void {
    thing.time = client.asOf;
    entities.set(thing.id, thing);
    listener.add?.(asEntity(thing));
  }

  function move(thing: Thing, x: number): void {
    Object.assign(thing, { x, time: client.asOf });
    listener.move?.(asEntity(thing), { teleport: false, newMap: false });
  }

  function remove(thing: Thing): void {
    entities.delete(thing.id);
    listener.remove?.(asEntity(thing), true);
  }

  /** Has an arrow arrive a round trip from now, a tick into its flight, and be sent at an interval until it hits. */
  function loose(speed: number, hit: number, more: Partial<Thing> = {}, everyMs = tickMs, onHit = remove): Thing {
    const step = (speed * tickMs) / 1000;
    const arrow = make("Arrow", { x: Math.min(step, hit), ...more });
    const ticks = Math.max(2, Math.ceil(hit / step));
    later(2 * delayMs + tickMs, () => add(arrow));
    for (let tick = 2; tick <= ticks; tick++) {
      const due = tick === ticks || ((tick - 1) * tickMs) % everyMs === 0;
      if (due) later(2 * delayMs + tick * tickMs, () => move(arrow, Math.min(hit, tick * step)));
    }
    later(2 * delayMs + ticks * tickMs, () => onHit(arrow));
    return arrow;
  }

  function predict(speed: number, arrows = 1) {
    const spawn = { type: "Arrow", path: (seconds: number): Point => [speed * seconds, 0, 0] };
    const drawables = manager.spawn({ op: "call", id: "0", method: "Fire" }, Array(arrows).fill(spawn));
    const { prediction: number, done } = sent.at(-1) ?? assert.fail("nothing was sent");
    return {
      drawables,
      number,
      reply: (afterMs: number, outcome: unknown = {}) => later(afterMs, () => done(outcome)),
    };
  }

  function only(): Flight {
    assert.equal(flights.size, 1);
    return [...flights.values()][0] as Flight;
  }

  run(2000);
  return {
    client,
    manager,
    flights,
    sent,
    run,
    make,
    add,
    move,
    remove,
    loose,
    predict,
    only,
    hears: () => listener,
    asEntity,
  };
}

/** Leaves out the last tick's step, which ends at the hit and so is short. */
function assertSpeeds({ drawn }: Flight, speed: number, least: number, most: number): void {
  for (const [i, x] of drawn.slice(1, -8).entries()) {
    const share = ((x - (drawn[i] ?? 0)) * 1000) / frameMs / speed;
    assert.ok(share >= least && share <= most, `frame ${i} shows ${share * speed} m/s at ${x}`);
  }
}

for (const [level, everyMs] of [
  ["foreground", 50],
  ["midground", 100],
  ["background", 500],
] as const) {
  test(`an arrow in the ${level} flies from its first frame, and is last drawn where it hit`, () => {
    const { run, loose, only } = range();
    loose(40, 71.7, { level }, everyMs);
    run(3000);
    assertSpeeds(only(), 40, 0.85, 1.1);
    assert.ok(only().drawn.length > 100);
    assert.deepEqual([only().drawn.at(-1), only().ending], [71.7, "destroyed"]);
  });
}

test("a hit shows in the frame in which the arrow lands", () => {
  const { manager, run, make, add, remove, loose, hears, asEntity } = range();
  const post = make("Post");
  const heard: string[] = [];
  const note = (what: string) => heard.push(`${what} at ${[...manager.drawables][0]?.at.x}`);
  manager.listen({ change: (_, field) => note(field), call: ({ method }) => note(method) });
  add(post);
  loose(20, 11.9, {}, tickMs, (arrow) => {
    hears().change?.(asEntity(post), "hits", 1);
    hears().call?.({ id: post.id, method: "Thud", args: {}, from: "", key: "", ticket: "" });
    remove(arrow);
  });
  run(2000);
  assert.deepEqual(heard, ["hits at 11.9", "Thud at 11.9"]);
});

for (const [order, replyAfterMs] of [
  ["reply", 2 * delayMs],
  ["frame", 1000],
] as const) {
  test(`a predicted arrow shows at once, and the real one takes over with no jump when the ${order} comes first`, () => {
    const { manager, run, loose, predict, only } = range();
    const { drawables, number, reply } = predict(30);
    assert.deepEqual([[...manager.drawables], drawables[0]?.at.x, drawables[0]?.entity], [drawables, 0, undefined]);
    reply(replyAfterMs);
    const arrow = loose(30, 60, { prediction: { number, index: 0 } });
    run(3000);
    assertSpeeds(only(), 30, 0.65, 1.1);
    assert.deepEqual([only().drawn.at(-1), only().ending, drawables[0]?.entity], [60, "destroyed", arrow]);
  });
}

test("each arrow of a volley takes over its own prediction, and a stranger's none", () => {
  const { flights, run, loose, predict } = range();
  const { drawables, number } = predict(30, 2);
  const arrows = [1, 0].map((index) => loose(30, 60, { prediction: { number, index } })).reverse();
  loose(30, 60);
  run(500);
  assert.deepEqual([drawables.map(({ entity }) => entity), flights.size], [arrows, 3]);
});

test("a predicted arrow that hit before the news came never flies back, and ends at the hit", () => {
  const { run, loose, predict, only } = range();
  const { drawables, number } = predict(120);
  loose(120, 9, { prediction: { number, index: 0 } });
  run(1000);
  assert.deepEqual(
    only().drawn,
    [...only().drawn].sort((a, b) => a - b),
  );
  assert.deepEqual([drawables[0]?.at.x, only().ending], [9, "destroyed"]);
});

test("a predicted arrow that sticks comes to rest there", () => {
  const { run, loose, predict } = range();
  const { drawables, number } = predict(20);
  loose(20, 5, { prediction: { number, index: 0 } }, tickMs, () => {});
  run(1000);
  assert.equal(drawables[0]?.at.x, 5);
});

test("a predicted arrow is withdrawn after a refusal, a reply with no spawn, a lost connection or a long wait", () => {
  const causes: [number, (scene: ReturnType<typeof range>, reply: (ms: number, outcome?: unknown) => void) => void][] =
    [
      [160, (_, reply) => reply(160, new CommandError("conflict", "no arrows left"))],
      [460, (_, reply) => reply(160)],
      [frameMs, ({ client }) => Object.assign(client, { connected: false })],
      [3000, () => {}],
    ];
  for (const [afterMs, cause] of causes) {
    const scene = range();
    cause(scene, scene.predict(20).reply);
    scene.run(afterMs - frameMs);
    assert.equal(scene.only().ending, undefined);
    scene.run(frameMs);
    assert.deepEqual([scene.only().ending, scene.manager.drawables.size], ["withdrawn", 0]);
  }
});

test("a spawn that cannot be predicted says why, and sends nothing", () => {
  const { manager, sent } = range();
  const spawn = { type: "Post", path: (): Point => [0, 0, 0] };
  assert.throws(() => manager.spawn({ op: "call", id: "0", method: "Fire" }, [spawn]), /does not move Post/);
  assert.equal(sent.length, 0);
});

test("a page that draws no frames is told the news as it comes, and keeps few predictions", () => {
  const { manager, flights, run, loose, predict } = range();
  run(2000, false);
  loose(30, 6);
  run(1000, false);
  assert.deepEqual([...flights.values()], [{ drawn: [], ending: "destroyed" }]);
  predict(30, 1030);
  assert.equal(manager.drawables.size, 1024);
});

test("a manager that has never run a frame keeps only so much", () => {
  const { client, make, add, hears, asEntity } = range();
  const post = make("Post");
  let heard = 0;
  new Manager(client as unknown as Client).listen({ change: () => heard++ });
  add(post);
  for (let i = 0; i < 100_000; i++) hears().change?.(asEntity(post), "hits", i);
  assert.ok(heard > 100_000 - 2 ** 16);
});

test("picking up and dropping do not jump, and cargo at any depth keeps to its carrier", () => carry());

test("picking up, carrying and dropping look the same across a seam", () => carry(3));

function carry(seamAt?: number): void {
  const { manager, run, make, add, hears, asEntity } = range(seamAt);
  const me = make("Archer", { owner: "ann" });
  const [quiver, arrow] = [make("Quiver", { x: 1 }), make("Arrow", { x: 2 })];
  for (const thing of [me, quiver, arrow]) add(thing);
  run(500);
  me.x = 2;
  Object.assign(quiver, { parent: me.id, offset: [1, 0, 0] });
  Object.assign(arrow, { parent: quiver.id, offset: [1, 0, 0] });
  for (const thing of [arrow, quiver]) hears().carried?.(asEntity(thing));
  const film = () =>
    Array.from({ length: 12 }, () => {
      run(frameMs);
      return Math.round(manager.at(arrow).x * 10) / 10;
    });
  assert.deepEqual(film(), [2, 2.2, 2.4, 2.6, 2.8, 3, 3.2, 3.4, 3.6, 3.8, 4, 4]);
  me.x = 7;
  assert.equal(manager.at(arrow).x, 9);
  me.x = 2;
  Object.assign(arrow, { parent: "", offset: undefined });
  assert.deepEqual(film(), [4, 3.8, 3.6, 3.4, 3.2, 3, 2.8, 2.6, 2.4, 2.2, 2, 2]);
}

test("a predicted spawn flies the same over a seam, before or after its entity has come", () => {
  function film(seamAt?: number): number[] {
    const { flights, run, loose, predict } = range(seamAt);
    run(2000);
    const { number, reply } = predict(30);
    reply(2 * delayMs);
    loose(30, 24, { prediction: { number, index: 0 } });
    run(2000);
    assert.equal(flights.size, 1);
    return [...flights.values()].flatMap(({ drawn }) => drawn.map((x) => Math.round(x * 1e6)));
  }
  for (const seamAt of [1, 4, 20]) assert.deepEqual(film(seamAt), film());
});
