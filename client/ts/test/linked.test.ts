import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { DatagramLink } from "../src/datagram/link.js";
import { Linked } from "../src/datagram/linked.js";
import type { DatagramSession } from "../src/options.js";
import { Writer } from "../src/wire/protobuf.js";

/** A client whose link has moved to datagrams. Another client's end stands in for the gateway, and the test steps the clock. */
async function onDatagrams(t: TestContext) {
  let nowMs = 0;
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  t.mock.method(performance, "now", () => nowMs);
  const network = { socketIsDead: false, dropsDatagrams: false, sessionIsOpen: false, got: [] as number[] };
  const underWay: (() => void)[] = [];
  const take = (messages: Uint8Array[]) => network.got.push(...messages.flatMap((message) => [...message]));
  let toClient: ReadableStreamDefaultController<Uint8Array> | undefined;

  const gateway = new DatagramLink({
    sendSocket: (message) => network.socketIsDead || underWay.push(() => client.receiveSocket(message)),
    sendDatagram: (datagram) => toClient?.enqueue(datagram),
  });
  class Session implements DatagramSession {
    ready = Promise.resolve();
    closed = Promise.resolve();
    datagrams = {
      incomingHighWaterMark: 0,
      readable: new ReadableStream<Uint8Array>({
        start: (controller) => {
          toClient = controller;
          network.sessionIsOpen = true;
        },
      }),
      writable: new WritableStream<Uint8Array>({
        write: (datagram) => {
          if (!network.dropsDatagrams) take(gateway.receiveDatagram(nowMs, datagram));
        },
      }),
    };
    close() {
      network.sessionIsOpen = false;
    }
  }
  const client = new Linked(Session, new Writer().text(4, "https://:1/ticket").finish(), {
    url: "ws://localhost/ws",
    send: (message) => network.socketIsDead || underWay.push(() => take(gateway.receiveSocket(nowMs, message))),
    receive: () => assert.fail("the gateway has sent no message"),
    lose: assert.fail,
  });

  const run = async (ms: number) => {
    for (const endMs = nowMs + ms; nowMs < endMs; ) {
      nowMs += 10;
      t.mock.timers.tick(10);
      for (const arrive of underWay.splice(0)) arrive();
      gateway.flush(nowMs);
      await new Promise(setImmediate);
    }
  };
  await run(500);
  assert.ok(client.link.onDatagrams);
  return { client, network, run };
}

test("close delivers the last commands though the socket is dead and their first datagram is lost", async (t) => {
  const { client, network, run } = await onDatagrams(t);
  network.socketIsDead = network.dropsDatagrams = true;
  client.send(Uint8Array.of(7));
  client.close();
  await run(20);
  network.dropsDatagrams = false;
  await run(400);
  assert.deepEqual(network.got, [7]);
  assert.equal(network.sessionIsOpen, false);
});

test("close gives up its session after a second, if nothing gets through", async (t) => {
  const { client, network, run } = await onDatagrams(t);
  network.socketIsDead = network.dropsDatagrams = true;
  client.send(Uint8Array.of(7));
  client.close();
  await run(1000);
  assert.equal(network.sessionIsOpen, false);
});
