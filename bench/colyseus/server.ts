// The benchmark's game written on Colyseus: one room, 16-bit fields, raw input, and a StateView of nine
// cells for each client. Where everyone sees everyone it uses no views, so that all share one patch.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { type Client, matchMaker, Room, Server } from "@colyseus/core";
import { Encoder, type SchemaType, StateView, schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

interface Brief {
  workload: { rate: number; side: number };
  things: string[];
}

const cellCentimetres = 4000;
const cellsPerRow = 64;
const poseMessage = 0;

const input = createInterface({ input: process.stdin }).on("close", () => process.exit(0));
const brief: Brief = JSON.parse(await new Promise<string>((resolve) => input.once("line", resolve)));
const filtered = brief.workload.side * 100 > 2 * cellCentimetres;

Encoder.BUFFER_SIZE = 1024 * 1024;

const Entity = schema({ x: t.uint16(), y: t.uint16(), z: t.uint16(), yaw: t.uint8() }, "Entity");
type Entity = SchemaType<typeof Entity>;
const State = schema({ entities: filtered ? t.map(Entity).view() : t.map(Entity) }, "State");

interface Cell {
  entities: Set<Entity>;
  viewers: Set<StateView>;
}

interface Player {
  entity: Entity;
  view: StateView;
  cell: number;
}

function place(entity: Entity, pose: Uint8Array): Entity {
  const word = (at: number): number => (pose[at] ?? 0) | ((pose[at + 1] ?? 0) << 8);
  entity.x = word(0);
  entity.y = word(2);
  entity.z = word(4);
  entity.yaw = pose[6] ?? 0;
  return entity;
}

function cellOf(entity: Entity): number {
  return Math.floor(entity.x / cellCentimetres) + 1 + (Math.floor(entity.y / cellCentimetres) + 1) * cellsPerRow;
}

function around(cell: number): number[] {
  return cell < 0 ? [] : [-1, 0, 1].flatMap((row) => [-1, 0, 1].map((column) => cell + row * cellsPerRow + column));
}

class Arena extends Room {
  override state = new State();
  private readonly cells = new Map<number, Cell>();
  private readonly players = new Map<Client, Player>();

  override onCreate(): void {
    this.autoDispose = false;
    this.patchRate = 1000 / brief.workload.rate;
    for (const pose of brief.things) {
      const thing = this.add(pose);
      this.cell(cellOf(thing)).entities.add(thing);
    }
    this.onMessageBytes(poseMessage, (client: Client, pose: Uint8Array) => {
      const player = this.players.get(client);
      if (player) {
        place(player.entity, pose);
        this.settle(player);
      }
    });
  }

  override onJoin(client: Client, options: { pose: string }): void {
    const player = { entity: this.add(options.pose), view: new StateView(), cell: -1 };
    this.players.set(client, player);
    if (filtered) client.view = player.view;
    this.settle(player);
  }

  private add(pose: string): Entity {
    const entity = place(new Entity(), Buffer.from(pose, "base64"));
    this.state.entities.set(this.state.entities.size.toString(36), entity);
    return entity;
  }

  private cell(number: number): Cell {
    const cell = this.cells.get(number) ?? { entities: new Set(), viewers: new Set() };
    this.cells.set(number, cell);
    return cell;
  }

  // Views change only when someone changes cell, and only by the difference.
  private settle(player: Player): void {
    const [from, to] = [player.cell, cellOf(player.entity)];
    if (!filtered || from === to) return;
    player.cell = to;
    const [left, entered] = [this.cell(from), this.cell(to)];
    left.entities.delete(player.entity);
    entered.entities.add(player.entity);
    for (const view of left.viewers) if (!entered.viewers.has(view)) view.remove(player.entity);
    for (const view of entered.viewers) if (!left.viewers.has(view)) view.add(player.entity);

    const [before, after] = [around(from), around(to)];
    for (const cell of before.filter((number) => !after.includes(number)).map((number) => this.cell(number))) {
      cell.viewers.delete(player.view);
      for (const entity of cell.entities) player.view.remove(entity);
    }
    for (const cell of after.filter((number) => !before.includes(number)).map((number) => this.cell(number))) {
      cell.viewers.add(player.view);
      for (const entity of cell.entities) player.view.add(entity);
    }
  }
}

const http = createServer();
const server = new Server({ transport: new WebSocketTransport({ server: http }), greet: false });
server.define("arena", Arena);
await server.listen(0, "127.0.0.1");
await matchMaker.createRoom("arena", {});
console.log(`ready url=ws://127.0.0.1:${(http.address() as AddressInfo).port}`);
