import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { DatagramLink } from "../src/datagram/link.js";
import { repository } from "./repository.js";

const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString("hex");
const unhex = (text: string) => new Uint8Array(Buffer.from(text, "hex"));

function recordedLink() {
  const sent = { socket: [] as string[], datagrams: [] as string[] };
  const link = new DatagramLink({
    sendSocket: (message) => sent.socket.push(hex(message)),
    sendDatagram: (datagram) => sent.datagrams.push(hex(datagram)),
  });
  return { link, sent };
}

const folder = join(repository, "client/conformance/datagram");
const isOffer = (step: { socket?: string }) => step.socket?.startsWith("000005");
const vectors = readdirSync(folder)
  .filter((name) => name.endsWith(".json"))
  .map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")))
  .filter(({ steps }) => steps.find(isOffer).socket.includes(hex(Buffer.from("https://"))));

test("the link sends exactly what the vectors for WebTransport hold", () => {
  assert.ok(vectors.length >= 3);
  for (const { about, steps } of vectors) {
    const { link, sent } = recordedLink();
    const offer = steps.findIndex(isOffer);
    for (const step of steps.slice(offer)) {
      const atMs = step.at - steps[offer].at;
      let messages: Uint8Array[] = [];
      if (step.send) link.send(unhex(step.send));
      if (step.socket && !isOffer(step)) messages = link.receiveSocket(atMs, unhex(step.socket));
      if (step.datagram) messages = link.receiveDatagram(atMs, unhex(step.datagram));
      assert.ok(link.flush(atMs) > atMs);
      assert.deepEqual(
        [messages.map(hex), sent.socket.splice(0), sent.datagrams.splice(0), link.onDatagrams],
        [step.messages ?? [], step.sent_socket ?? [], step.sent_datagrams ?? [], step.on_datagrams],
        `${about}: at ${step.at} ms`,
      );
    }
  }
});

test("a cut, oversized, malformed or repeated datagram is dropped, and changes nothing", () => {
  const { link, sent } = recordedLink();
  const segment = "0003020708";
  const good = `000000640100000000${segment}`;
  const packets = ["09", "04", "02", "03"].map((kind) => `${kind}00000000${segment}`);
  packets.push(
    `0101000000${segment}`,
    `0100010000${segment}`,
    `0100000080800100${segment}`,
    `0100000000${segment}800200`,
  );
  packets.push(`01808080808080808000000000${segment}`, `0100000000${segment}${"0100".repeat(510)}`);
  const cut = [0, 2, 8, 12, 20, 22, 26].map((length) => good.slice(0, length));
  for (const datagram of [...packets.map((packet) => `00000064${packet}`), ...cut, `00000000${good.slice(8)}`]) {
    assert.deepEqual(link.receiveDatagram(0, unhex(datagram)), [], datagram);
  }
  link.flush(0);
  assert.deepEqual(sent.datagrams.splice(0), ["000000010100000000"]);

  assert.deepEqual(link.receiveDatagram(0, unhex(good)).map(hex), ["0708"]);
  const second = (number: string) => link.receiveDatagram(0, unhex(`${number}000000000001020109`)).map(hex);
  assert.deepEqual([second("00000064"), second("00000043"), second("00000044")], [[], [], ["09"]]);
  link.flush(0);
  // Of the 32 datagrams before number 100, only the oldest has come.
  assert.deepEqual(sent.datagrams, ["00000002000264ffffffff0700"]);
});

test("a bad packet on the socket, a plain message after a segment, or a huge message ends the connection", () => {
  for (const messages of [
    ["000001"],
    ["00000100000000"],
    ["000000000000000000", "0102"],
    ["000000000000000005ffffffff07"],
  ]) {
    const { link } = recordedLink();
    const last = unhex(messages.pop() as string);
    for (const message of messages) link.receiveSocket(0, unhex(message));
    assert.throws(() => link.receiveSocket(0, last));
  }
});

test("messages arrive once and in order through loss, reordering, duplicates and blocked paths", () => {
  for (let seed = 1; seed <= 20; seed++) {
    let state = seed;
    const random = () => {
      state = (state * 48271) % 2147483647;
      return state / 2147483647;
    };
    let nowMs = 0;
    const due = new Map<number, (() => void)[]>();
    const after = (ms: number, act: () => void) => due.set(nowMs + ms, [...(due.get(nowMs + ms) ?? []), act]);
    const sent: string[][] = [[], []];
    const got: string[][] = [[], []];
    const carriers = new Set<boolean>();
    // Over WebTransport the two ends differ only in when they probe, so one client's end can stand in for the gateway.
    const ends: DatagramLink[] = [1, 0].map((to) => {
      const take = (messages: Uint8Array[] = []) => got[to]?.push(...messages.map(hex));
      return new DatagramLink({
        sendSocket: (message) => after(50, () => take(ends[to]?.receiveSocket(nowMs, message))),
        sendDatagram: (datagram) => {
          const isBlocked = nowMs > 3000 && nowMs < 5000;
          for (let copies = random() < 0.1 ? 2 : 1; copies > 0 && !isBlocked; copies--) {
            const delayMs = 10 * Math.ceil(3 + 5 * random());
            if (random() > 0.25) after(delayMs, () => take(ends[to]?.receiveDatagram(nowMs, datagram)));
          }
        },
      });
    });
    for (; nowMs < 8100; nowMs += 10) {
      for (const act of due.get(nowMs) ?? []) act();
      for (const [from, end] of ends.entries()) {
        if (nowMs > 8000) continue;
        if (nowMs % 50 === 0) {
          const length = random() < 0.05 ? 5000 : 1 + Math.floor(200 * random());
          const message = Uint8Array.from({ length }, () => 1 + 255 * random());
          sent[1 - from]?.push(hex(message));
          end.send(message);
        }
        if (nowMs === 8000) end.finish(nowMs);
        else end.flush(nowMs);
        if (nowMs > 2000) carriers.add(end.onDatagrams);
      }
    }
    assert.deepEqual(got, sent, `seed ${seed}`);
    assert.equal(carriers.size, 2);
  }
});
