import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { dial, Manager } from "../src/index.js";
import { Network, until } from "./cluster.js";
import type { World } from "./harbour.gen.js";
import { useHarbour } from "./scene.js";

const { server, scene } = useHarbour();

/** With AMBIT_LONG=1, as in `make soak`, a minute is a real one. Otherwise it lasts only as long as its steps take. */
const minuteMs = process.env.AMBIT_LONG ? 60_000 : 0;
/** Far more frames than a gateway sends without an acknowledgement. */
const stepsPerMinute = 40;

/** Hides the page, so that new timers fire only when the result is called, and then once each, as in a browser. */
function hidePage(t: TestContext): () => void {
  const timers = new Map<unknown, () => void>();
  const add = (repeats: boolean) => (callback: () => void) => {
    const timer = {};
    timers.set(timer, () => {
      if (!repeats) timers.delete(timer);
      callback();
    });
    return timer;
  };
  const clear = (timer: NodeJS.Timeout) => timers.delete(timer) || real.clearTimeout(timer);
  const real = { setTimeout, setInterval, clearTimeout, clearInterval, document: undefined };
  Object.assign(globalThis, { setTimeout: add(false), setInterval: add(true), document: { hidden: true } });
  Object.assign(globalThis, { clearTimeout: clear, clearInterval: clear });
  t.after(() => Object.assign(globalThis, real));
  return () => {
    for (const fire of [...timers.values()]) fire();
  };
}

function heapBytes(): number {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
  return process.memoryUsage().heapUsed;
}

test("a tab that spends five minutes in the background keeps its session and its size, and shows the present at once", async (t) => {
  const { at, operator, barrel } = await scene(t, "market");
  const ids = await Promise.all(Array.from({ length: 200 }, () => barrel()));
  const fireTimers = hidePage(t);
  const network = new Network();
  const client = await dial<World>(server.url, { user: "absent", WebSocket: network.WebSocket });
  t.after(() => client.close());
  const news: string[] = [];
  client.listen({ disconnected: () => news.push("disconnected"), resumed: () => news.push("resumed") });
  const own = await client.spawn({ type: "Sailor", map: "market", at: at(10) });
  await client.view({ follow: own });
  const manager = new Manager(client);
  manager.interpolate("Barrel");
  const sailor = await until(() => client.entity(own));
  const barrels = await Promise.all(ids.map((id) => until(() => client.entity(id))));
  manager.frame();

  async function moveAll(x: number): Promise<void> {
    for (const id of ids) operator.move(id, at(x));
    await until(() => barrels.every((entity) => entity.x === x));
  }
  const sizes: number[] = [];
  for (let minute = 1; minute <= 5; minute++) {
    const endMs = performance.now() + minuteMs;
    // In the third nothing moves for most of the time, so only empty frames prompt the client to speak.
    const stillFromMs = minute === 3 ? 0 : endMs;
    for (let step = 0; step < stepsPerMinute || performance.now() < stillFromMs; step++) {
      await moveAll(10.25 + (step % 4) / 4);
    }
    for (let second = Math.ceil((endMs - performance.now()) / 1000) - 1; second >= 0; second--) {
      await until(() => performance.now() >= endMs - second * 1000);
    }
    await moveAll(10);
    fireTimers();
    sizes.push(heapBytes());
  }
  assert.equal(news.join(), "");
  // By the end of the second minute the manager has as many states as it ever keeps.
  const grown = (sizes[4] ?? 0) - (sizes[1] ?? 0);
  t.diagnostic(`the heap grew by ${grown} bytes in the last three minutes`);
  assert.ok(grown < 750_000);

  for (let step = 1; step <= 10; step++) await moveAll(11 + step / 100);
  manager.frame();
  for (const entity of barrels) assert.ok(manager.at(entity).x > 11, `one is shown at ${manager.at(entity).x}`);

  network.cut();
  network.mend();
  await until(() => news.includes("resumed"));
  assert.equal(client.entity(own), sailor);
});
