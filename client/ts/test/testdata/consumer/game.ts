// A browser game, compiled against the packed SDK. Each expected error must occur, or tsc fails.
import { Client, dial, type Entity, Manager } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";

export async function typed(url: string): Promise<unknown[]> {
  const client = await dial<World>(url, { WebSocket });
  const id = await client.spawn({ type: "Sailor", map: "coast", fields: { motto: "ahoy" } });
  const sailor: Entity<World, "Sailor"> | undefined = client.entity(id, "Sailor");
  if (!sailor) return [];
  const yaw: number = sailor.fields.yaw;
  const cost: `${bigint}` = (await client.call(sailor, "Trade", { goods: "rum" })).cost;
  await client.set(sailor, { fields: { flag: { border: { width: 2 } }, "kit.coins": 5n, crew: "CREW_RED" } });
  await client.set(id, { fields: { contents: new Uint8Array(1) } });
  client.listen({ add: (entity) => entity.type === "Barrel" && entity.fields.stock });
  const positions: Float32Array = client.crowd("Sailor").positions({ by: new Manager(client) });

  // @ts-expect-error A misspelt field is read.
  sailor.fields.yow;
  // @ts-expect-error A foreground field may not be held.
  sailor.fields.nickname.length;
  // @ts-expect-error A misspelt field is written.
  await client.set(id, { fields: { moto: "" } });
  // @ts-expect-error The field is another type's.
  await client.set(sailor, { fields: { stock: 1 } });
  // @ts-expect-error So is this one.
  await client.spawn({ type: "Barrel", map: "coast", fields: { motto: "" } });
  // @ts-expect-error A misspelt field is edited.
  await client.set(sailor, { edit: [{ field: "kit.tool", append: ["saw"] }] });
  // @ts-expect-error The value is of the wrong type.
  client.move(sailor, [0, 0, 0], { yaw: "north" });
  // @ts-expect-error Text is not bytes.
  await client.set(sailor, { fields: { motto: new Uint8Array(1) } });
  // @ts-expect-error The enum has no such value.
  await client.set(sailor, { fields: { crew: "CREW_GREEN" } });
  // @ts-expect-error The type is misspelt.
  await client.spawn({ type: "Saylor", map: "coast" });
  // @ts-expect-error The call is another type's.
  await client.call(sailor, "Tap");
  // @ts-expect-error An argument is misspelt.
  await client.call(sailor, "Trade", { good: "rum" });
  // @ts-expect-error A misspelt field is listened for.
  client.listen({ change: (_, field) => field === "stamena" });
  return [yaw, cost, positions];
}

export async function untyped(url: string): Promise<unknown> {
  const client = new Client(url);
  const id = await client.spawn({ type: "Anything", map: "m", fields: { any: [{ thing: 1n }] } });
  await client.call(id, "Whatever", { a: 1 });
  return client.entity(id)?.fields.any;
}
