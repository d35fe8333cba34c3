import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { Client, type Command, CommandError } from "../src/index.js";
import { repository } from "./repository.js";
import { scriptedSockets } from "./scripted.js";

interface Vector {
  about: string;
  steps: {
    receive?: string;
    command?: Command & { req?: string };
    reconnect?: true;
    malformed?: true;
    origin_radius?: number;
    events: [];
    shown?: object;
  }[];
  replica: unknown;
}

const folder = join(repository, "client/conformance/cases");

/** Writes down a client's callbacks in the JSON of `ambit connect`. */
function narrate(client: Client, say: (event: string, members?: object) => void): void {
  client.listen({
    ready: ({ user, role, owned }) => say("ready", { user, role, owned }),
    add: (entity) => say("add", { entity }),
    level: ({ id, level }) => say("level", { id, level }),
    owner: ({ id, owner }) => say("owner", { id, owner }),
    parent: ({ id, parent }) => say("parent", { id, parent }),
    share: ({ id, teams }) => say("share", { id, teams }),
    teams: (teams) => say("teams", { teams }),
    move: ({ id, mapAt: at, time, map }, { teleport, newMap }) =>
      say("move", { id, at, time: Math.floor(time), teleport, map: newMap ? map : undefined }),
    change: ({ id }, field, value) => say("change", { id, field, value }),
    call: ({ id, method, args, from, ticket }) => say("call", { id, method, args, from, call: ticket || undefined }),
    joined: (user) => say("joined", { user }),
    left: (user) => say("left", { user }),
    remove: ({ id }, destroyed) => say("remove", { id, reason: destroyed ? "destroyed" : "out_of_view" }),
    synced: () => say("synced"),
    disconnected: ({ reason, retrying }) => say("disconnected", { reason, retrying }),
    resumed: () => say("resumed"),
  });
}

function plain(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value));
}

const files = readdirSync(folder);
assert.notEqual(files.length, 0);

for (const file of files) {
  const vector: Vector = JSON.parse(readFileSync(join(folder, file), "utf8"));
  test(`${file}: ${vector.about}`, async (t) => {
    const sockets = scriptedSockets();
    const client = new Client("vector", { WebSocket: sockets.WebSocket });
    t.after(() => client.close());
    const events: unknown[] = [];
    const say = (event: string, members?: object) => events.push(plain({ event, ...members }));
    narrate(client, say);
    let origin = [0, 0, 0];
    const images: string[] = [];
    client.listen({
      origin: (shift) => {
        origin = shift.map((metres, axis) => metres + (origin[axis] ?? 0));
      },
      image: ({ id }) => images.push(id),
    });
    void client.connect();
    let socket = await sockets.next();

    for (const [i, step] of vector.steps.entries()) {
      images.length = 0;
      if (step.origin_radius) {
        client.keepOriginWithin(step.origin_radius);
      } else if (step.reconnect) {
        socket.cut();
        socket = await sockets.next();
      } else if (step.command) {
        const { req } = step.command;
        client.send(step.command, (outcome) => {
          say("reply", outcome instanceof CommandError ? { req, ok: false, error: outcome.code } : { req, ok: true });
        });
        await turn();
      } else {
        await socket.receive(Buffer.from(step.receive ?? "", "hex"));
        assert.equal(socket.closed, step.malformed ?? false, `step ${i}`);
      }
      assert.deepEqual({ step: i, events: events.splice(0) }, { step: i, events: step.events });
      const at = Object.fromEntries([...client.entities.values()].map(({ id, at }) => [id, at]));
      if (step.shown) assert.deepEqual(plain({ i, origin, at, images: images.sort() }), { i, ...step.shown });
    }
    assert.deepEqual(plain([...client.entities.values()].sort((a, b) => (a.id < b.id ? -1 : 1))), vector.replica);
  });
}
