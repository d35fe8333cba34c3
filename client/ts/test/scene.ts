import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { after, type TestContext } from "node:test";
import type { Options, Point } from "../src/index.js";
import { harbour, until, useCluster } from "./cluster.js";
import type { World } from "./harbour.gen.js";

/** Runs the harbour world around the tests of a file, and gives each test a place of its own. */
export function useHarbour(world = harbour, ...args: string[]) {
  const { server, join, crash } = useCluster<World>("ambit", world, ...args);
  let scenes = 0;

  async function scene(t: TestContext, map = "coast") {
    const north = 1000 * ++scenes + 10;
    const at = (x: number, y = 0): Point => [x, north + y, 10];
    const operator = await join(t, { role: "server" });

    async function spectator(options?: Options) {
      const client = await join(t, { role: "spectator", ...options });
      await client.view({ map, at: at(10) });
      await client.waitSynced();
      return client;
    }

    async function player(options?: Options) {
      const client = await join(t, options);
      const id = await client.spawn({ type: "Sailor", map, at: at(10) });
      await client.view({ follow: id });
      await client.waitSynced();
      return { client, id, sailor: await until(() => client.entity(id, "Sailor")) };
    }

    const barrel = (x = 10) => operator.spawn({ type: "Barrel", map, at: at(x) });
    return { map, at, operator, spectator, player, barrel };
  }
  return { server, join, crash, scene };
}

/** The same on three shards with storage, with an instanced regatta and a linger that no reconnect outlasts. */
export function useSturdyHarbour() {
  const folder = mkdtempSync(joinPath(tmpdir(), "ambit-"));
  const world = joinPath(folder, "world");
  const settings = joinPath(world, "world.yaml");
  cpSync(harbour, world, { recursive: true });
  const patient = readFileSync(settings, "utf8").replace(/^linger: .*/m, "linger: 60s");
  writeFileSync(settings, patient.replace("  regatta:\n", "$&    instanced: true\n"));
  const running = useHarbour(world, "--shards", "3", "--data", joinPath(folder, "data"));
  after(() => rmSync(folder, { recursive: true }));
  return running;
}
