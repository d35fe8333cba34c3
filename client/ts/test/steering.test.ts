import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type TestContext, test } from "node:test";
import { Client, type Role } from "../src/index.js";
import { ambit, harbour, start, until } from "./cluster.js";
import type { World } from "./harbour.gen.js";

async function serve(t: TestContext, ...args: string[]) {
  const child = start("ambit", ...args);
  const exited = once(child, "exit");
  t.after(() => child.kill("SIGKILL") && exited);
  for await (const line of createInterface(child.stdout)) {
    if (line.startsWith("ready")) return { url: /=(\S+)/.exec(line)?.[1] ?? "", child, exited };
  }
  throw new Error(`ambit ${args[0]} ended before it was ready`);
}

async function freeAddress(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

test("a player who is steered from a draining gateway notices nothing else", async (t) => {
  const data = mkdtempSync(join(tmpdir(), "ambit-"));
  const nats = ["--nats", (await serve(t, "nats", "--data", data, "--listen", "127.0.0.1:0")).url];
  await serve(t, "shard", harbour, ...nats);
  t.after(() => rmSync(data, { recursive: true }));
  const gateway = async (listen: string) =>
    serve(t, "gateway", harbour, ...nats, "--listen", listen, "--public-url", `ws://${listen}/ws`);
  const connect = async (url: string, user: string, role: Role) => {
    const client = new Client<World>(url, { token: ambit("token", "--user", user, "--role", role) });
    t.after(() => client.close());
    await client.connect();
    return client;
  };
  const first = await gateway(await freeAddress());
  const ada = await connect(first.url, "ada", "player");
  const id = await ada.spawn({ type: "Sailor", map: "market", at: [1, 1, 1] });
  await ada.view({ follow: id });
  await ada.waitSynced();
  const news: string[] = [];
  ada.listen({
    gateway: (url) => news.push(url),
    disconnected: () => news.push("disconnected"),
    resumed: () => news.push("resumed"),
    add: () => news.push("add"),
    remove: () => news.push("remove"),
    move: () => news.push("move"),
  });

  const second = await gateway(await freeAddress());
  const operator = await connect(second.url, "operator", "server");
  first.child.kill("SIGTERM");
  let x = 1;
  for (let after = 0; after < 20; after += news.length) {
    assert.ok(ada.connected);
    x = 1 + ((x * 4) % 16) / 4 + 0.25;
    await ada.do({ op: "set", id, at: [x, 1, 1] });
  }
  await first.exited;
  assert.deepEqual(news, [second.url]);
  assert.deepEqual((await operator.get(id)).at, [x, 1, 1]);
  await operator.spawn({ type: "Barrel", map: "market", at: [2, 2, 1] });
  await until(() => news.at(-1) === "add");
});
