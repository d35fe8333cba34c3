import assert from "node:assert/strict";
import { test } from "node:test";
import type { Change } from "../src/index.js";
import { until, useCluster } from "./cluster.js";
import { watchWithGo } from "./go-client.js";
import type { World } from "./rink.gen.js";

const { server, join } = useCluster<World>("rink");
const int64 = { min: -(2n ** 63n), max: 2n ** 63n - 1n, unsignedMax: 2n ** 64n - 1n };
const url = (name: string) => `type.googleapis.com/${name}`;

const changes: Change<World, "Ledger">[] = [
  { fields: { balance: int64.min, serial: int64.unsignedMax, rate: 0.1 + 0.2 } },
  { fields: { balance: 2n ** 53n + 1n, serial: 2 ** 53 - 1, rate: -0 } },
  { fields: { page: { d: 5e-324, f: 16_777_217, i32: -1, i64: int64.min, u32: 2 ** 32 - 1, u64: int64.unsignedMax } } },
  {
    fields: { page: { s32: -(2 ** 31), s64: int64.max, x32: 2 ** 32 - 1, x64: int64.unsignedMax, sx32: -5, sx64: -5 } },
  },
  {
    fields: {
      page: { floats: [0.1, 3.4e38, 1e-45, 0], loose: [int64.min, 0], by_side: { true: { amount: 1 }, false: {} } },
    },
  },
  { fields: { page: { first_line: { payee: { id: "00000000000000AB", component: "bag" } }, next: { next: {} } } } },
  { fields: { page: { first_line: { payee: {} }, maybe: 0, word: "" } } },
  { fields: { page: { line: {}, term: "-0.50s", mask: "firstLine.amount,next", wrapped: 0, nothing: {} } } },
  {
    fields: {
      page: {
        extra: { a: [1, null, { b: true }], ["__proto__"]: "" },
        anything: ["x", null, -1.5],
        rows: [[], [1, "2"]],
      },
    },
  },
  {
    fields: {
      page: {
        parcels: [
          { "@type": url("rink.Page.Line"), memo: "m", payee: { name: "bank" } },
          { "@type": url("rink.Page.Line") },
        ],
      },
    },
  },
  { fields: { opened: "2031-02-03T05:05:06.120000+01:00", seal: Uint8Array.of(251, 255), page: null } },
  { fields: { opened: "0001-01-01T00:00:00Z", inks: ["INK_FADED", "INK_RED", "INK_FADED"], notes: { "-1": "a" } } },
  {
    edit: [
      { field: "balance", add: -2n },
      { field: "rate", add: 0.1 },
      { field: "inks", remove: ["INK_FADED"] },
      { field: "inks", append: [0, 9] },
      { field: "notes", put: { [`${int64.min}`]: "b", 2: "c" } },
      { field: "notes", delete: [-1] },
      { field: "seal", offset: 4, bytes: "AQI=" },
    ],
  },
  { fields: { opened: null, inks: [], notes: {} } },
];

test("an owner, a TypeScript viewer, a Go viewer and the store agree on every kind of value", async (t) => {
  const view = { map: "ice", at: [0, 0, 0] } as const;
  const [owner, viewer, operator] = [
    await join(t),
    await join(t, { role: "spectator" }),
    await join(t, { role: "server" }),
  ];
  const id = await owner.spawn({ type: "Ledger", ...view });
  await Promise.all([owner.view({ follow: id }), viewer.view(view)]);
  const owned = await until(() => owner.entity(id, "Ledger"));
  const seen = await until(() => viewer.entity(id, "Ledger"));
  const go = await watchWithGo(t, server.url, view);

  for (const [i, change] of changes.entries()) {
    const written = owner.set(owned, { ...change, at: [i + 1, 0, 0] });
    const atOnce = owned.toJSON();
    await written;
    await until(() => seen.x === i + 1 && go.events.some(({ at }) => at?.[0] === i + 1));
    const [theirs] = await go.dump();
    assert.deepEqual(seen.toJSON(), theirs);
    assert.deepEqual(atOnce, theirs);
    assert.deepEqual((await operator.get(id)).fields, theirs?.fields);
  }
  assert.deepEqual(owner.heard, [`add ${id}`]);
});
