import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { dial } from "../src/index.js";
import { Network, startDev, until } from "./cluster.js";
import { packageFolder } from "./repository.js";

test("a member gets its team's fields and calls, and forgets the fields when it leaves", async (t) => {
  const server = await startDev("ambit", join(packageFolder, "test/testdata/party"));
  t.after(() => server.stop());
  const operator = await dial(server.url, { user: "ops", role: "server" });
  t.after(() => operator.close());
  assert.deepEqual(await operator.team("party/1", { add: ["bob", "ann"] }), ["ann", "bob"]);
  const teams = ["guild/owls", "party/1"];
  const id = await operator.spawn({ type: "Hero", map: "land", fields: { plan: "wait", dues: 3 }, teams });
  assert.deepEqual((await operator.get(id)).teams, teams);

  const network = new Network();
  const ann = await dial(server.url, { user: "ann", role: "spectator", WebSocket: network.WebSocket });
  t.after(() => ann.close());
  assert.deepEqual(ann.session?.teams, ["party/1"]);
  const heard: string[] = [];
  ann.listen({
    teams: (now) => heard.push(`teams ${now}`),
    share: (entity) => heard.push(`share ${entity.teams}`),
    call: ({ args }) => heard.push(JSON.stringify(args)),
  });
  await ann.view({ map: "land", at: [0, 0, 0] });
  const hero = await until(() => ann.entity(id));
  assert.deepEqual([hero.toJSON().teams, hero.fields], [["party/1"], { rank: 0, plan: "wait" }]);

  await operator.set(id, { fields: { plan: "go" } });
  await operator.call(id, "Say", { text: "now" });
  await until(() => heard.length > 0);
  assert.equal(hero.fields.plan, "go");

  await operator.team("party/1", { remove: ["ann"] });
  await until(() => heard.length > 2);
  assert.deepEqual(hero.fields, { rank: 0 });

  network.cut();
  await operator.team("guild/owls", { add: ["ann"] });
  network.mend();
  await until(() => hero.fields.dues === 3);
  await operator.share(id, []);
  await until(() => hero.fields.dues === undefined);
  assert.deepEqual(heard, ['{"text":"now"}', "teams ", "share ", "teams guild/owls", "share guild/owls", "share "]);
  assert.deepEqual(ann.session?.teams, ["guild/owls"]);
  await assert.rejects(operator.team("party/1", { add: "ann" as never }), /not a list/);
});
