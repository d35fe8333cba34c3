// The SDK's player for the conformance cases, as docs/conformance.md describes it.

import { createInterface } from "node:readline";
import { setImmediate as turn } from "node:timers/promises";
import {
  type Chunk,
  Client,
  type Command,
  CommandError,
  ConnectionError,
  type Entity,
  type FixedModel,
  Manager,
  type Position,
  type Reply,
  Tracker,
} from "../src/index.js";
import { ManualClock } from "./manual-clock.js";
import { ScriptedSocket } from "./scripted.js";

interface Start {
  urls: [string, ...string[]];
  token?: string;
  tokens?: string[];
}

interface Action {
  start?: Start;
  receive?: string;
  conn?: number;
  lose?: number;
  wait?: number;
  command?: Command & { req?: unknown };
  origin_radius?: number;
  interpolate?: string[];
  predict?: true;
  push?: number;
  track?: true;
  load?: Chunk;
  unload?: Chunk;
  conceal?: string;
  reveal?: string;
  look?: true;
}

type Body = Record<"x" | "y" | "z" | "effort", number>;

const skating: FixedModel<{ push: number }, Body> = {
  type: "Skater",
  field: "body",
  initial: { x: 0, y: 0, z: 0, effort: 0 },
  step: (body, { push }, dt, { fields }) => ({
    ...body,
    x: body.x + push * Number(fields.pace) * dt,
    effort: Math.fround(body.effort + push * push * dt),
  }),
  position: ({ x, y, z }) => [x, y, z],
  place: ({ effort }, [x, y, z]) => ({ x, y, z, effort }),
  equal: (a, b) =>
    Math.max(Math.abs(a.x - b.x), Math.abs(a.y - b.y), Math.abs(a.z - b.z)) < 0.001 && a.effort === b.effort,
  blend: (a, b, t) => ({ ...b, x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t, z: a.z + (b.z - a.z) * t }),
};

const clock = new ManualClock(1e9);

function membersOf({ op }: Command, reply: Reply): object {
  const entities = reply.entities?.map(({ hidden, asleep, parked, handOvers, ...entity }) => entity);
  const next = reply.next || undefined;
  const members: Partial<Record<Command["op"], object>> = {
    spawn: { id: reply.id },
    get: { entity: entities?.[0] },
    list: { entities, next },
    instances: { instances: reply.instances, next },
    call: { result: reply.result },
    team: { members: reply.members },
    ping: { time: Math.floor(reply.time) },
  };
  return members[op] ?? {};
}

class Player {
  readonly #client: Client;
  readonly #sockets: ScriptedSocket[] = [];
  readonly #events: unknown[] = [];
  readonly #dials: string[] = [];
  readonly #closed = new Set<ScriptedSocket>();
  #manager: Manager | undefined;
  #skaters: { corrections: number } | undefined;
  #tracker: Tracker | undefined;
  #push = 0;
  /** It is added up from its callback, so that the cases check the shifts too. */
  #origin = [0, 0, 0];

  constructor({ urls: [url, ...fallbacks], token, tokens }: Start) {
    const [sockets, dials] = [this.#sockets, this.#dials];
    this.#client = new Client(url, {
      ...(tokens
        ? { fetchToken: () => (tokens.length > 1 ? tokens.shift() : tokens[0]) ?? "" }
        : { token: token ?? "" }),
      fallbacks,
      WebSocket: class extends ScriptedSocket {
        constructor(url: string) {
          super();
          sockets.push(this);
          dials.push(url);
          queueMicrotask(() => this.dispatchEvent(new Event("open")));
        }
      },
    });
    this.#narrate();
    // The failure of a first login is this promise's, and not a listener's.
    this.#client.connect().catch((error) => {
      if (error instanceof ConnectionError) this.#say("disconnected", { reason: error.reason, retrying: false });
    });
  }

  async play(action: Action): Promise<object> {
    await this.#do(action);
    await turn();
    this.#manager?.frame();
    await turn();
    const closed = this.#sockets.filter((socket) => socket.closed && !this.#closed.has(socket));
    for (const socket of closed) this.#closed.add(socket);
    return {
      applies_edits: true,
      events: this.#events.splice(0),
      dials: this.#dials.splice(0),
      sent: this.#sockets.flatMap(({ sent }, conn) =>
        sent.splice(0).map((data) => ({ conn, data: Buffer.from(data).toString("hex") })),
      ),
      closed: closed.map((socket) => this.#sockets.indexOf(socket)),
      ...(action.look && this.#look()),
    };
  }

  async #do(action: Action): Promise<void> {
    const client = this.#client;
    const { receive, conn = 0, lose, wait, command, load, unload, conceal, reveal } = action;
    if (receive !== undefined) await this.#sockets[conn]?.receive(Buffer.from(receive, "hex"));
    if (lose !== undefined) this.#sockets[lose]?.cut();
    if (wait) await clock.advance(wait);
    if (command) this.#send(command);
    if (action.origin_radius) client.keepOriginWithin(action.origin_radius);
    if (action.interpolate) this.#drawing().interpolate(...action.interpolate);
    if (action.predict) this.#skaters = this.#drawing().register(skating, () => ({ push: this.#push }));
    this.#push = action.push ?? this.#push;
    if (action.track) this.#track();
    if (load) this.#tracker?.load(load);
    if (unload) this.#tracker?.unload(unload);
    const concealed = client.entity(conceal ?? reveal ?? "");
    if (concealed) this.#tracker?.conceal(concealed, conceal !== undefined);
  }

  #say(event: string, members?: object): void {
    this.#events.push(JSON.parse(JSON.stringify({ event, ...members })));
  }

  #send(command: Command & { req?: unknown }): void {
    const { req } = command;
    this.#client.send(command, (outcome) => {
      if (outcome instanceof CommandError)
        this.#say("reply", { req, ok: false, error: outcome.code, index: outcome.index });
      else this.#say("reply", { req, ok: true, ...membersOf(command, outcome) });
    });
  }

  #narrate(): void {
    const say = this.#say.bind(this);
    this.#client.listen({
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
      stalled: (stalled) => say("stalled", { stalled }),
      gateway: (url) => say("gateway", { url }),
      image: ({ id }) => say("image", { id }),
      origin: (shift) => {
        this.#origin = shift.map((metres, axis) => metres + (this.#origin[axis] ?? 0));
      },
    });
  }

  #drawing(): Manager {
    if (!this.#manager) {
      this.#manager = new Manager(this.#client);
      this.#manager.listen({
        add: ({ entity }) => this.#say("draw", { id: entity?.id }),
        remove: ({ entity }, ending) => this.#say("undraw", { id: entity?.id, ending }),
      });
    }
    return this.#manager;
  }

  #track(): void {
    this.#tracker = new Tracker(this.#client, {
      show: ({ id }) => this.#say("show", { id }),
      hide: ({ id }) => this.#say("hide", { id }),
      cross: ({ id }, from, to) => this.#say("cross", { id, from, to }),
    });
  }

  #look(): object {
    const replica: Entity[] = [...this.#client.entities.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
    const pointOf = ({ x, y, z }: Position) => [x, y, z];
    return {
      replica,
      origin: this.#origin,
      at: Object.fromEntries(replica.map(({ id, at }) => [id, at])),
      drawn: Object.fromEntries(
        [...(this.#manager?.drawables ?? [])].map(({ entity, at }) => [entity?.id, pointOf(at)]),
      ),
      corrections: this.#skaters?.corrections,
    };
  }
}

let player: Player | undefined;
for await (const line of createInterface(process.stdin)) {
  const action: Action = JSON.parse(line);
  if (action.start) {
    clock.reset();
    player = new Player(action.start);
  }
  console.log(JSON.stringify(await player?.play(action)));
}
