import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { type Client, type Entity, type Level, type Listener, Manager, type Point } from "../src/index.js";
import { placed, stagedCoordinates } from "./staged.js";

const frameMs = 10;
const delayMs = 70;

/** One entity, as a manager sees it through a client, on a clock that the test steps. */
function stage(t: TestContext, level: Level, owner = "", seamAt?: number) {
  const coordinates = stagedCoordinates(seamAt);
  const clock = { nowMs: 1_000_000 };
  const entity = {
    ...{ id: "1", type: "Gull", level, owner, parent: "", clientMoves: true, x: 0, y: 0, z: 0 },
    time: clock.nowMs - delayMs,
    get at(): Point {
      return [this.x, this.y, this.z];
    },
  };
  placed(entity, coordinates);
  const moves: Point[] = [];
  let listener: Listener = {};
  const client = {
    session: { user: "ann", tickRate: 20 },
    coordinates,
    entities: new Map([["1", entity]]),
    now: () => clock.nowMs,
    move: (_: unknown, at: Point) => moves.push(at),
    listen(added: Listener) {
      listener = added;
      return () => {};
    },
  };
  const manager = new Manager(client as unknown as Client);
  t.after(manager.close);

  function arrive(x: number, teleport = false): void {
    Object.assign(entity, { x, time: clock.nowMs - delayMs });
    listener.move?.(entity as unknown as Entity, { teleport, newMap: false });
  }

  /** Runs frames while the entity flies at a speed and is sent at an interval, and gives where each showed it. */
  function fly(forMs: number, metresPerSecond: number, everyMs: number): number[] {
    return Array.from({ length: forMs / frameMs }, (_, frame) => {
      clock.nowMs += frameMs;
      const due = metresPerSecond > 0 && ((frame + 1) * frameMs) % everyMs === 0;
      if (due) arrive(entity.x + (metresPerSecond * everyMs) / 1000);
      manager.frame(clock.nowMs);
      return manager.at(entity).x;
    });
  }
  return { manager, entity, moves, arrive, fly };
}

function assertSteady(shown: number[], metresPerSecond: number): void {
  for (const [i, x] of shown.slice(1).entries()) {
    const speed = ((x - (shown[i] ?? 0)) * 1000) / frameMs;
    assert.ok(Math.abs(speed / metresPerSecond - 1) < 0.06, `frame ${i} shows ${speed} m/s`);
  }
}

for (const [level, everyMs] of [
  ["foreground", 50],
  ["midground", 100],
  ["midground", 200],
] as const) {
  test(`an entity in the ${level} that is sent every ${everyMs} ms glides, and stops where it stopped`, (t) => {
    const { manager, entity, fly } = stage(t, level);
    manager.interpolate("Gull");
    fly(2000, 4, everyMs);
    assertSteady(fly(2000, 4, everyMs), 4);
    const stopping = fly(1000, 0, everyMs);
    assert.ok((stopping[0] ?? 0) < entity.x);
    assert.deepEqual([Math.max(...stopping), stopping.at(-1)], [entity.x, entity.x]);
  });
}

test("a background entity carries on between states, and comes back if it has stopped", (t) => {
  const { manager, entity, fly } = stage(t, "background");
  manager.interpolate("Gull");
  fly(2000, 4, 500);
  assertSteady(fly(2000, 4, 500), 4);
  const stopping = fly(2000, 0, 500);
  assert.ok(Math.max(...stopping) > entity.x + 1);
  assert.equal(stopping.at(-1), entity.x);
});

test("a teleport snaps, even if a move follows before the next frame", (t) => {
  const { manager, arrive, fly } = stage(t, "background");
  manager.interpolate("Gull");
  fly(2000, 1, 500);
  arrive(17, true);
  arrive(17.1);
  assert.ok(fly(1000, 0, 500).every((x) => x >= 17 && x <= 17.1));
});

test("an independent model steps every frame, reports once a tick, and yields to a correction", (t) => {
  const { manager, moves, arrive, fly } = stage(t, "foreground", "ann");
  const gulls = manager.register(
    {
      type: "Gull",
      independent: true,
      initial: 0,
      step: (x: number, speed: number, dt) => x + speed * dt,
      position: (x) => [x, 0, 0],
      place: (_, at) => at[0],
      blend: (a, b, share) => a + (b - a) * share,
    },
    () => 2,
  );
  const shown = fly(1000, 0, 50);
  assertSteady(shown, 2);
  assert.equal(moves.length, 20);
  arrive(0);
  const corrected = fly(200, 0, 50);
  assert.ok((corrected[0] ?? 0) > 1.5 && Math.abs((corrected.at(-1) ?? 0) - 0.4) < 1e-9);
  assert.equal(gulls.corrections, 1);
});

for (const [level, everyMs] of [
  ["foreground", 50],
  ["background", 500],
] as const) {
  test(`an entity in the ${level} glides over a seam`, (t) => {
    const { manager, fly } = stage(t, level, "", 11);
    manager.interpolate("Gull");
    fly(2000, 4, everyMs);
    const shown = fly(2000, 4, everyMs);
    assertSteady(shown, 4);
    assert.ok((shown[0] ?? 11) < 10 && (shown.at(-1) ?? 11) > 12);
  });
}

test("an independent model steps in the map's coordinates, and reports an even motion over a seam", (t) => {
  const { manager, entity, moves, fly } = stage(t, "foreground", "ann", 1);
  const stepped: number[] = [];
  const gulls = manager.register(
    {
      type: "Gull",
      independent: true,
      initial: 0,
      step: (x: number, speed: number, dt) => {
        stepped.push(x);
        return x + speed * dt;
      },
      position: (x) => [x, 0, 0],
      place: (_, at) => at[0],
      blend: (a, b, share) => a + (b - a) * share,
    },
    () => 2,
  );
  const shown = fly(1000, 0, 50);
  assertSteady(shown, 2);
  assertSteady(
    moves.slice(1).map(([x]) => x / 5),
    2,
  );
  assert.equal(gulls.state(entity as never), shown.at(-1));
  assert.ok(stepped[0] === 1023 && stepped.every((x) => x >= 0 && x < 1024) && (stepped.at(-1) ?? 1) < 1);
});
