import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client } from "../src/index.js";
import { Records, Writer } from "../src/wire/protobuf.js";
import { Network, until } from "./cluster.js";
import { useHarbour } from "./scene.js";
import { type ScriptedSocket, scriptedSockets } from "./scripted.js";

const { server, scene } = useHarbour();

const control = (message: Writer) => Uint8Array.of(0, ...message.finish());
const heartbeat = Uint8Array.of(0);
const welcome = control(new Writer().message(1, new Writer().text(1, "ada").id(5, "000000000000004d").number(7, 20)));
const stalled = (on: boolean) => Uint8Array.of(0, 6 << 3, Number(on));
const goodbye = (reason: number) => control(new Writer().message(4, new Writer().number(1, reason)));
const turnedAway = Uint8Array.of(...goodbye(1), ...stalled(true).subarray(1));
const helloOf = (socket: ScriptedSocket) => new Records(socket.sent[0] as Uint8Array).message(1);

/** Stops the clock and new timers, and gives a function that lets time pass. */
function stepClock(t: TestContext): (ms: number) => void {
  let nowMs = 0;
  const timers = new Set<{ atMs: number; everyMs: number; callback: () => void }>();
  const add = (repeats: boolean) => (callback: () => void, ms: number) => {
    const timer = { atMs: nowMs + ms, everyMs: repeats ? ms : Infinity, callback };
    timers.add(timer);
    return timer;
  };
  const clear = (timer: never) => timers.delete(timer);
  const real = { setTimeout, setInterval, clearTimeout, clearInterval };
  Object.assign(globalThis, { setTimeout: add(false), setInterval: add(true) });
  Object.assign(globalThis, { clearTimeout: clear, clearInterval: clear });
  t.after(() => Object.assign(globalThis, real));
  t.mock.method(performance, "now", () => nowMs);
  return (ms) => {
    for (const endMs = nowMs + ms; nowMs < endMs; nowMs += 10) {
      for (const timer of timers) {
        if (timer.atMs > nowMs) continue;
        timer.atMs += timer.everyMs;
        timer.callback();
      }
    }
  };
}

function scripted(t: TestContext) {
  const { WebSocket, next } = scriptedSockets();
  const client = new Client("ws://balancer/ws", { user: "ada", WebSocket });
  t.after(() => client.close());
  const news: string[] = [];
  client.listen({
    disconnected: ({ reason, retrying }) => news.push(`${reason} ${retrying}`),
    resumed: () => news.push("resumed"),
    stalled: (on) => news.push(`stalled ${on}`),
  });
  return { client, next, news, connecting: client.connect() };
}

test("a first login tries again after a stalled gateway, and waits through heartbeats", async (t) => {
  const { client, next, connecting } = scripted(t);
  await (await next()).receive(turnedAway);
  const second = await next();
  await second.receive(heartbeat);
  await second.receive(welcome);
  await connecting;
  assert.equal(client.session?.user, "ada");
});

test("a stalled client keeps its connection until another gateway takes it", async (t) => {
  const { next, news } = scripted(t);
  const first = await next();
  await first.receive(welcome);
  await first.receive(stalled(true));
  await (await next()).receive(turnedAway);
  const good = await next();
  assert.ok(helloOf(good).bool(8) && !first.closed);
  assert.deepEqual(news, ["stalled true"]);
  await good.receive(welcome);
  assert.ok(first.closed && !good.closed);
  assert.deepEqual(news, ["stalled true", "lost true", "resumed", "stalled false"]);
});

test("a client whose gateway recovers stays, and is not replaced for good by its own standby", async (t) => {
  const { next, news } = scripted(t);
  const first = await next();
  await first.receive(welcome);
  await first.receive(stalled(true));
  const standby = await next();
  await first.receive(stalled(false));
  assert.ok(standby.closed && !first.closed);
  await first.receive(goodbye(4));
  assert.deepEqual(news, ["stalled true", "stalled false", "lost true"]);
});

test("a vanished gateway is left within 10 s, even if the next dial leads there too, but pieces are no silence", async (t) => {
  const pass = stepClock(t);
  const { next, news } = scripted(t);
  const first = await next();
  await first.receive(welcome);
  for (let piece = 0; piece < 10; piece++) {
    pass(3000);
    await first.receive(control(new Writer().message(5, new Writer().bytes(1, heartbeat))));
  }
  assert.deepEqual(news, []);
  assert.ok(new Records(first.sent.at(-1) as Uint8Array).bool(4), "the gateway hears that pieces arrive");

  pass(5750);
  const second = await next();
  pass(3000);
  assert.ok(first.closed && second.closed);
  await (await next()).receive(welcome);
  assert.deepEqual(news, ["lost true", "resumed"]);
});

test("a large entity arrives whole, and an avatar that is destroyed during an outage is reported so", async (t) => {
  const { at, operator } = await scene(t, "coast");
  const network = new Network();
  const client = new Client(server.url, { user: "away", WebSocket: network.WebSocket });
  t.after(() => client.close());
  await client.connect();
  const avatar = await client.spawn({ type: "Sailor", map: "coast", at: at(10) });
  await client.view({ follow: avatar });
  const contents = Uint8Array.from({ length: 100_000 }, (_, i) => i % 251);
  const barrel = await operator.spawn({ type: "Barrel", map: "coast", at: at(11), fields: { contents } });
  assert.deepEqual((await until(() => client.entity(barrel))).bytes("contents"), contents);

  const destroyed = new Map<string, boolean>();
  client.listen({ remove: (entity, why) => destroyed.set(entity.id, why) });
  network.cut();
  await operator.destroy(avatar);
  network.mend();
  await until(() => destroyed.has(avatar));
  assert.deepEqual([destroyed.get(avatar), destroyed.get(barrel)], [true, false]);
});
