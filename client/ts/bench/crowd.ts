// Measures the CPU that a client needs to keep up with 10,000 moving entities in view, at the default
// levels of a `background: map` map. The cluster is another process, and moves the entities itself.

import { setTimeout as wait } from "node:timers/promises";
import { type Client, dial, Manager } from "../src/index.js";
import { startDev } from "../test/cluster.js";
import type { World } from "../test/rink.gen.js";

const entities = 10_000;
const sideMetres = 300;
const warmUpMs = 3000;
const measureMs = 10_000;
const budget = 0.1;
/** 64 in the foreground at 20 Hz, 512 in the midground at 10 Hz, and the rest at 2 Hz. */
const fullRate = 64 * 20 + 512 * 10 + (entities - 64 - 512) * 2;

function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

async function populate(url: string): Promise<void> {
  const operator = await dial<World>(url, { user: "operator", role: "server" });
  const perRow = Math.sqrt(entities);
  const place = (n: number) => (n / perRow - 0.5) * sideMetres;
  for (let row = 0; row < perRow; row++) {
    const spawn = (_: unknown, i: number) =>
      operator.spawn({ type: "Walker", map: "plain", at: [place(i), place(row), 1] });
    await Promise.all(Array.from({ length: perRow }, spawn));
  }
  operator.close();
}

async function measure(client: Client<World>, name: string): Promise<{ share: number; rate: number }> {
  let moves = 0;
  const stop = client.listen({ move: () => moves++, change() {} });
  await wait(warmUpMs);
  moves = 0;
  const [cpuBefore, startMs] = [process.cpuUsage(), performance.now()];
  await wait(measureMs);
  const { user, system } = process.cpuUsage(cpuBefore);
  const wallMs = performance.now() - startMs;
  stop();
  const share = (user + system) / 1000 / wallMs;
  const rate = (moves * 1000) / wallMs;
  console.log(`${name}: ${client.entities.size} entities, ${rate.toFixed(0)} moves/s, ${percent(share)} of a core`);
  return { share, rate };
}

const server = await startDev("rink");
try {
  await populate(server.url);
  const client = await dial<World>(server.url, { user: "viewer", role: "spectator" });
  await client.view({ map: "plain", at: [0, 0, 1] });
  await client.waitSynced();
  const { share, rate } = await measure(client, "replica and callbacks");

  const manager = new Manager(client);
  manager.interpolate("Walker");
  const crowd = client.crowd();
  const frames = setInterval(() => {
    manager.frame();
    crowd.positions({ by: manager });
  }, 1000 / 60);
  await measure(client, "and 60 smoothed frames a second");
  clearInterval(frames);

  // On a busy machine the gateway sheds load, which must not flatter the client.
  const atFullRate = share * Math.max(1, fullRate / rate);
  console.log(
    `the replica needs ${percent(atFullRate)} of a core at ${fullRate} moves/s, and may take ${percent(budget)}`,
  );
  process.exitCode = client.entities.size === entities && atFullRate <= budget ? 0 : 1;
  client.close();
} finally {
  await server.stop();
}
