// A back end that knows Ambit only by its OpenAPI description. .ci/openapi starts the world and generates the types.

import assert from "node:assert/strict";
import { test } from "node:test";
import createClient from "openapi-fetch";
import type { components, paths } from "./build/api.gen.js";

type Command = components["schemas"]["Command"];

const api = createClient<paths>({
  baseUrl: process.env.API_URL,
  headers: { Authorization: `Bearer ${process.env.API_TOKEN}` },
});

function send(body: Command, key?: string) {
  return api.POST("/v1/commands", { body, params: { header: { "Idempotency-Key": key } } });
}

async function succeed(body: Command, key?: string) {
  const { data, error } = await send(body, key);
  assert.ok(data, error?.message);
  return data;
}

async function spawn(body: Command): Promise<string> {
  return (await succeed(body)).id ?? assert.fail("the reply has no id");
}

async function fieldsOfWallet(id: string) {
  const { entity } = await succeed({ op: "get", id });
  assert.ok(entity?.type === "Wallet");
  return entity.fields;
}

test("a purchase that is delivered twice with one key counts once", async () => {
  const id = await spawn({ op: "spawn", type: "Wallet", map: "town", fields: { tier: "TIER_PATRON" } });
  const purchase: Command = { op: "set", id, edit: [{ field: "gems", add: 500 }], key_for: "72h" };
  await succeed(purchase, "payment 1");
  await succeed(purchase, "payment 1");
  assert.equal((await fieldsOfWallet(id)).gems, "500");
  await succeed(purchase, "payment 2");
  assert.equal((await fieldsOfWallet(id)).gems, "1000");
});

test("so does a purchase from a far stall's stock, and the next finds it sold out", async () => {
  const wallet = await spawn({ op: "spawn", type: "Wallet", map: "town", fields: { gems: "100" } });
  const stall = await spawn({ op: "spawn", type: "Stall", map: "town", at: [500, 0, 0], fields: { stock: 1 } });
  const purchase: Command = {
    op: "transact",
    key_for: "30d",
    commands: [
      { op: "set", id: wallet, edit: [{ field: "gems", add: -40, min: 0 }] },
      { op: "set", id: wallet, edit: [{ field: "items", entry: "sword", add: 1 }] },
      { op: "set", id: stall, edit: [{ field: "stock", add: -1, min: 0 }] },
    ],
  };
  const first = await succeed(purchase, "order 1");
  assert.equal(first.replies?.length, 3);
  assert.deepEqual(await succeed(purchase, "order 1"), first);

  const { response, error } = await send(purchase, "order 2");
  assert.deepEqual([response.status, error?.error, error?.index], [409, "conflict", 2]);
  const { gems, items } = await fieldsOfWallet(wallet);
  assert.deepEqual({ gems, items }, { gems: "60", items: { sword: 1 } });
});

test("the compiler refuses what the world's types do not allow, as the gateway does", async () => {
  // @ts-expect-error A stall has no gems.
  const { error } = await send({ op: "spawn", type: "Stall", map: "town", fields: { gems: "1" } });
  assert.equal(error?.error, "invalid");
});
