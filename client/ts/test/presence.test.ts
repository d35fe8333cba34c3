import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, type TestContext, test } from "node:test";
import { dial, type Role } from "../src/index.js";
import { same } from "../src/values/json.js";
import type { Fields } from "../src/world.js";
import { type Server, startDev, until } from "./cluster.js";
import { packageFolder } from "./repository.js";

let server: Server;
before(async () => {
  server = await startDev("ambit", join(packageFolder, "test/testdata/odd"));
});
after(() => server.stop());

async function logIn(t: TestContext, user: string, role: Role) {
  const client = await dial(server.url, { user, role });
  t.after(() => client.close());
  return client;
}

test("an optional field is left out while it is not set", async (t) => {
  const [owner, operator] = [await logIn(t, "ada", "player"), await logIn(t, "ops", "server")];
  const id = await owner.spawn({ type: "Car", map: "hall" });
  await Promise.all([owner.view({ follow: id }), operator.view({ follow: id })]);
  const extra = { "@type": "type.googleapis.com/google.protobuf.Duration", value: "1.500s" };
  const everyoneHas = async (fields: object) => {
    for (const client of [owner, operator])
      await until(() => same(client.entity(id)?.fields as never, fields as never));
    assert.deepEqual((await operator.get(id)).fields, fields);
  };
  await everyoneHas({ extra: null });
  await owner.set(id, { fields: { team: 0 } });
  await operator.set(id, { fields: { note: "", badge: {}, extra } });
  await everyoneHas({ team: 0, note: "", badge: { rank: 0 }, extra });
  await owner.set(id, { fields: { team: null } });
  await operator.set(id, { fields: { note: null, badge: null } });
  await everyoneHas({ extra });
  await owner.set(id, { edit: [{ field: "team", add: 2 }] });
  await everyoneHas({ team: 2, extra });
});

test("a field that is not set does not read as the member that every object inherits", async (t) => {
  const operator = await logIn(t, "ops", "server");
  const id = await operator.spawn({ type: "Garage", map: "hall" });
  await operator.view({ follow: id });
  const garage = await until(() => operator.entity(id));
  for (const { fields } of [garage, garage.toJSON(), await operator.get(id)]) {
    assert.equal(fields.constructor, undefined);
    assert.equal((fields.sign as object).valueOf, undefined);
  }
  await operator.set(id, { fields: { constructor: "Lotus" } });
  await until(() => String(garage.fields.constructor) === "Lotus");
});

// The compiler makes this test: each line must compile, but for the one that expects an error.
test("a write may omit a field that has the name of a member of every object", () => {
  type Engine = { readonly toString: string; readonly power: number };
  type Garage = {
    Car: { fields: { constructor: string; valueOf: number; engine: Engine }; calls: Record<never, never> };
  };
  const writes: Fields<Garage>[] = [{}, { constructor: "Lotus" }, { engine: { power: 1 } }];
  // @ts-expect-error The field is still typed.
  writes.push({ constructor: 1 });
  assert.equal(writes.length, 4);
});
