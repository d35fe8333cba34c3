import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, type TestContext, test } from "node:test";
import { type Code, dial, type Edit, type Role, type Step } from "../src/index.js";
import { type Server, startDev, until } from "./cluster.js";
import { packageFolder } from "./repository.js";

let server: Server;
before(async () => {
  server = await startDev("ambit", join(packageFolder, "test/testdata/bank"));
});
after(() => server.stop());

async function logIn(t: TestContext, user: string, role: Role) {
  const client = await dial(server.url, { user, role });
  t.after(() => client.close());
  return client;
}

const pay = (id: string, add: number): Step => ({ op: "set", id, edit: [{ field: "gold", add, min: 0 }] });

test("an owner is shown at once just what the server makes of its bounded add", async (t) => {
  const [owner, operator] = [await logIn(t, "ada", "player"), await logIn(t, "ops", "server")];
  const id = await owner.spawn({ type: "Tally", map: "hall" });
  await owner.view({ follow: id });
  const owned = await until(() => owner.entity(id));
  const edits: [Edit, Code?][] = [
    [{ field: "count", add: -1, min: 0 }, "conflict"],
    [{ field: "count", add: 2n ** 53n + 1n, max: 2n ** 53n }, "conflict"],
    [{ field: "count", add: 2n ** 53n + 1n, max: "9007199254740993" }],
    [{ field: "count", add: 2n ** 64n - 1n, min: 0 }, "invalid"],
    [{ field: "rate", add: 0.1, max: 0.1 }],
    [{ field: "thirds", add: 0.8, max: 0.8 }, "conflict"],
    [{ field: "thirds", add: 0.9, min: 0.9 }],
    [{ field: "items", entry: "constructor", add: 2n ** 62n }],
    [{ field: "items", entry: "", add: 1, min: 1, max: 1 }],
    [{ field: "items", entry: "", add: -2, min: 0 }, "conflict"],
    [{ field: "items", add: 1 }, "invalid"],
    [{ field: "slots", entry: -2, add: 0.1 }],
    [{ field: "slots", entry: "-2", add: 0.2, max: 1 }],
    [{ field: "count", entry: "a", add: 1 }, "invalid"],
  ];
  for (const [edit, code] of edits) {
    const written = owner.set(id, { edit: [edit] });
    const atOnce = owned.toJSON().fields;
    await (code ? assert.rejects(written, { code }) : written);
    assert.deepEqual(atOnce, (await operator.get(id)).fields);
  }
});

test("a transaction takes effect whole and once, or names the command that was refused", async (t) => {
  const bank = await logIn(t, "bank", "server");
  const rich = await bank.spawn({ type: "Account", map: "hall", fields: { gold: 100 } });
  const far = await bank.spawn({ type: "Account", map: "hall", at: [500, 0, 0] });
  const steps: Step[] = [pay(far, 60), pay(rich, -60), { op: "spawn", type: "Account", map: "hall" }];
  const replies = await bank.transact(steps, { key: "first", key_for: "29d24h" });
  assert.deepEqual(await bank.transact(steps, { key: "first" }), replies);
  assert.equal((await bank.get(replies[2]?.id ?? "")).type, "Account");

  await assert.rejects(bank.transact(steps), { code: "conflict", index: 1 });
  await assert.rejects(bank.transact([pay("nobody", 1)]), { code: "invalid", index: 0 });
  await assert.rejects(bank.transact([]), { code: "invalid", index: undefined });
  await assert.rejects(bank.transact(steps, { key: "k", key_for: "31d" }), /30 days/);
  // Together these are more commands than the world lets be in flight.
  await Promise.all(Array.from({ length: 6 }, () => bank.transact([pay(rich, -1), pay(far, 1)])));
  assert.deepEqual([(await bank.get(rich)).fields, (await bank.get(far)).fields], [{ gold: "34" }, { gold: "66" }]);
});
