import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import type { Json, Point, Snapshot, View } from "../src/index.js";
import { start, until } from "./cluster.js";

export interface GoEvent {
  event: string;
  req?: string;
  id: string;
  at: Point;
  field: string;
  value: Json;
  entity: Snapshot;
  entities: Snapshot[];
}

/** Starts a spectator that is built on the Go SDK, and waits until its view has arrived. */
export async function watchWithGo(t: TestContext, url: string, view: View) {
  const child = start("ambit", "connect", url, "--user", "gopher", "--role", "spectator");
  t.after(() => child.kill());
  const events: GoEvent[] = [];
  createInterface(child.stdout).on("line", (line) => events.push(JSON.parse(line)));
  const send = (command: object) => child.stdin.write(`${JSON.stringify(command)}\n`);
  send({ op: "view", ...view });
  await until(() => events.some(({ event }) => event === "synced"));

  async function dump(): Promise<Snapshot[]> {
    const req = `dump ${events.length}`;
    send({ op: "dump", req });
    return (await until(() => events.find((event) => event.req === req))).entities;
  }
  return { events, dump };
}
