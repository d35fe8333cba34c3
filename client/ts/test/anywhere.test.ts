import assert from "node:assert/strict";
import { join as joinPath } from "node:path";
import { test } from "node:test";
import { Manager } from "../src/index.js";
import { Network, until, useCluster } from "./cluster.js";
import { packageFolder } from "./repository.js";

const { join } = useCluster("ambit", joinPath(packageFolder, "test/testdata/realm"));

test("a party member is drawn only while it is on the map that the client views", async (t) => {
  const [operator, client] = [await join(t, { role: "server" }), await join(t, { role: "spectator" })];
  const [manager, crowd, drawn] = [new Manager(client), client.crowd("Knight"), [] as string[]];
  manager.interpolate("Knight");
  manager.listen({ add: () => drawn.push("add"), remove: (_, ending) => drawn.push(ending) });
  await client.view({ map: "town", at: [0, 0, 0] });
  await operator.do({ op: "team", team: "party/1", add: [client.session?.user ?? ""] });
  const { id } = await operator.do({ op: "spawn", type: "Knight", map: "moor", at: [1, 0, 0], teams: ["party/1"] });
  const knight = await until(() => client.entity(id));
  const settled = (elsewhere: boolean) =>
    until(() => {
      manager.frame();
      return client.isElsewhere(knight) === elsewhere && manager.drawables.size === (elsewhere ? 0 : 1);
    });

  await settled(true);
  assert.deepEqual([knight.map, crowd.entities], ["moor", []]);
  await operator.do({ op: "teleport", id, map: "town", at: [1, 0, 0] });
  await settled(false);
  assert.deepEqual(crowd.entities, [knight]);
  await client.view({ map: "moor", at: [0, 0, 0] });
  await settled(true);
  assert.deepEqual([crowd.entities, drawn, client.entity(id)], [[], ["add", "out_of_view"], knight]);
});

test("a client with no view keeps what it holds from anywhere across a reconnect", async (t) => {
  const network = new Network();
  const [operator, client] = [await join(t, { role: "server" }), await join(t, { WebSocket: network.WebSocket })];
  const { id } = await operator.do({ op: "spawn", type: "Board", map: "moor", at: [0, 0, 0] });
  await until(() => client.entity(id));
  network.cut();
  await until(() => !client.connected);
  network.mend();
  await until(() => client.heard.includes("resumed"));
  assert.deepEqual(client.heard, [`add ${id}`, "disconnected lost", "resumed"]);
});
