import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { test } from "node:test";
import type { Snapshot } from "../src/index.js";
import { start, until } from "./cluster.js";
import { watchWithGo } from "./go-client.js";
import { useHarbour } from "./scene.js";

const { server, join } = useHarbour();
const walkers = 12;

/** Walks that turn, jump, rest and cross many of the market's 2 m groups. */
function trace(): string {
  const rows = ["t,id,x,y,z,yaw"];
  for (let step = 0; step <= 60; step++) {
    for (let i = 0; i < walkers; i++) {
      const angle = (Math.min(step, 20 + 4 * i) * (i - 5.5)) / 30;
      const radius = 1 + i / 3 - (step > 30 && i % 4 === 0 ? 0.8 : 0);
      const yaw = (angle * 180) / Math.PI + 3600;
      rows.push([step / 20, `w${i}`, radius * Math.cos(angle), radius * Math.sin(angle), i / 7, yaw % 360].join());
    }
  }
  return rows.join("\n");
}

test("a Go client and a TypeScript client that watch one replay end with identical replicas", async (t) => {
  const folder = mkdtempSync(joinPath(tmpdir(), "ambit-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(joinPath(folder, "walks.csv"), trace());
  const view = { map: "market", at: [0, 0, 0] } as const;

  const go = await watchWithGo(t, server.url, view);
  const ours = await join(t, { role: "spectator" });
  await ours.view(view);
  await ours.waitSynced();

  // A replay destroys its entities when it is done, so each is compared as it was last held.
  const lastOfOurs = new Map<string, Snapshot>();
  ours.listen({ remove: (entity) => lastOfOurs.set(entity.id, entity.toJSON()) });
  const where = ["--url", server.url, "--map", "market", "--type", "Sailor"];
  const replay = start("ambit", "replay", joinPath(folder, "walks.csv"), ...where);
  t.after(() => replay.kill());
  assert.deepEqual(await once(replay, "exit"), [0, null]);
  await until(() => ours.entities.size === 0 && go.events.filter(({ event }) => event === "remove").length >= walkers);

  const lastOfTheirs = new Map<string, Snapshot>();
  for (const { event, entity, id, at, field, value } of go.events) {
    const held = lastOfTheirs.get(id) as Snapshot;
    if (event === "add") lastOfTheirs.set(entity.id, entity);
    if (event === "move") lastOfTheirs.set(id, { ...held, at });
    if (event === "change") lastOfTheirs.set(id, { ...held, fields: { ...held.fields, [field]: value } });
  }
  assert.equal(lastOfOurs.size, walkers);
  assert.ok(ours.heard.filter((line) => line.startsWith("move")).length > 5 * walkers);
  assert.deepEqual(lastOfOurs, lastOfTheirs);
  assert.deepEqual(await go.dump(), []);
});
