import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import type { Command, Snapshot } from "../src/index.js";
import { Network, until } from "./cluster.js";
import type { World } from "./harbour.gen.js";
import { useSturdyHarbour } from "./scene.js";

const { join, scene } = useSturdyHarbour();
const seeds = process.env.AMBIT_LONG ? 30 : 2;

/** Gives whole numbers below a bound. */
function seeded(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (state * 48_271) % 0x7fff_ffff;
    return state % bound;
  };
}

/** What a viewer must have right at each level. It keeps the other fields as it last knew them. */
const background = ["yaw", "crew"];
const midground = [...background, "stamina"];
const foreground = [...midground, "waving", "signal", "motto", "kit.tools"];
const reaching = { background, midground, foreground };

function essence({ owner, parent, at, fields }: Snapshot<string, object>, names: string[]) {
  return {
    owner,
    parent,
    at,
    fields: Object.entries(fields)
      .filter(([name]) => names.includes(name))
      .sort(),
  };
}

for (let seed = 1; seed <= seeds; seed++) {
  test(`every replica ends exact after hand-overs, changes of level and of owner, and outages (seed ${seed})`, async (t) => {
    const below = seeded(seed * 7919);
    const pick = <T>(choices: readonly T[]) => choices[below(choices.length)] as T;
    const { map, at, operator } = await scene(t, `regatta/${seed}`);
    const place = () => at(below(9000) / 100 - 30, below(3000) / 100);
    const spawn = () => operator.spawn({ type: "Sailor", map, at: place() });
    const ids = await Promise.all(Array.from({ length: 8 }, spawn));
    const viewers = await Promise.all(
      [0, 1].map(async () => {
        const network = new Network();
        const client = await join(t, { WebSocket: network.WebSocket });
        const own = await client.spawn({ type: "Sailor", map, at: at(10) });
        await client.view({ follow: own });
        return { network, client, user: client.session?.user ?? "" };
      }),
    );

    // Many of these are refused, which is part of the turmoil.
    function act(n: number): void {
      const [id, { network, client, user }] = [pick(ids), pick(viewers)];
      const mine = [...client.entities.values()].filter((entity) => entity.owner === user);
      const own = mine.length > 0 ? pick(mine).id : id;
      const order = (command: Command<World>) => () => operator.send(command);
      const motto = "ho".repeat(n % 50);
      pick([
        order({ op: "teleport", id, at: place() }),
        order({ op: "own", id, owner: pick(["", user, user]) }),
        order({ op: "attach", id, parent: pick(["", "", pick(ids)]) }),
        order({ op: "set", id, at: place(), fields: { yaw: n % 360, motto } }),
        order({
          op: "set",
          id,
          fields: { stamina: n % 3, waving: n % 2 === 0, crew: pick(["CREW_RED", "CREW_BLUE"]) },
        }),
        order({ op: "set", id, edit: [{ field: "kit.tools", append: [`the tool of round ${n}`] }] }),
        () => client.send({ op: "pin", id, level: pick([undefined, "foreground", "midground"] as const) }),
        () => client.move(own, place(), { yaw: n % 360 }),
        () => client.send({ op: "set", id: own, fields: { motto }, key: pick([undefined, `write ${n}`]) }),
        () => client.send({ op: "set", id: own, edit: [{ field: "signal", add: 1 }] }),
        () => client.send({ op: "set", id: own, if: { signal: n % 3 }, fields: { signal: below(3) } }),
        () => {
          if (below(5) === 0 && client.connected) network.cut();
          network.mend();
        },
      ])();
    }
    for (let n = 1; n <= 100; n++) {
      for (let i = 0; i < 6; i++) act(n);
      const dueMs = performance.now() + 20;
      await until(() => performance.now() > dueMs);
    }

    for (const { client } of viewers) await client.waitSynced().then(() => client.ping());
    for (let deadline = Date.now() + 20_000, exact = false; !exact; ) {
      const { entities } = await operator.list({ map });
      const pairs = viewers.flatMap(({ client, user }) =>
        entities.map((record) => {
          const held = client.entity(record.id);
          const names = reaching[held?.level ?? "background"];
          return [held && essence(held, names), essence(record, names), `${user}'s ${record.id}`] as const;
        }),
      );
      exact = pairs.every(([held, stored]) => isDeepStrictEqual(held, stored));
      if (Date.now() > deadline)
        for (const [held, stored, which] of pairs) assert.deepEqual([which, held], [which, stored]);
    }
  });
}
