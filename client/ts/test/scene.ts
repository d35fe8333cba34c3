import type { TestContext } from "node:test";
import type { Options, Point } from "../src/index.js";
import { harbour, until, useCluster } from "./cluster.js";
import type { World } from "./harbour.gen.js";

/** Runs the harbour world around the tests of a file, and gives each test a place of its own. */
export function useHarbour() {
  const { server, join } = useCluster<World>("ambit", harbour);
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
    return { at, operator, spectator, player, barrel };
  }
  return { server, join, scene };
}
