import type { Client, Drawable, Entity, Manager } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";
import type { Effects } from "./effects.js";
import { bearing, copy, distance, type Spot } from "./geometry.js";
import { playerRadius } from "./walking.js";
import type { Walls } from "./walls.js";

/** The window's longer side shows this many metres, which is within what the map's buffer always sends. */
const metresAcross = 44;
/** The side of a group, from world.yaml. The borders are drawn only to show that nobody feels them. */
const groupSide = 12;

const colours = {
  ground: "#16261f",
  border: "#ffffff14",
  wall: "#5d6b78",
  shadow: "#00000055",
  me: "#ffc15e",
  friend: "#5fd4e8",
  dead: "#55605c",
  wolf: "#b9b4ad",
  bolt: "#ff8a3d",
  blood: "#e5484d",
};

/** Draws the forest from above, with the player in the middle. */
export class Scene {
  readonly #pen: CanvasRenderingContext2D;
  /** A drawable faces the way that it last moved. */
  readonly #facings = new WeakMap<Drawable<World>, { at: Spot; angle: number }>();

  constructor(
    canvas: HTMLCanvasElement,
    private readonly client: Client<World>,
    private readonly manager: Manager<World>,
    private readonly walls: Walls,
    private readonly effects: Effects,
  ) {
    const pen = canvas.getContext("2d", { alpha: false });
    if (!pen) throw new Error("this browser cannot draw on a canvas");
    this.#pen = pen;

    // These callbacks fire when the picture gets there, which is a moment after the news arrives.
    manager.listen({
      change(entity, field) {
        if (entity.type === "Wolf" && field === "health") effects.burst(manager.at(entity), colours.blood, 1.2);
      },
      call(called) {
        const shooter = client.entity(called.id);
        // The player's own tracer was drawn at the click.
        if (called.method !== "Fired" || !shooter || shooter.owner === client.session?.user) return;
        effects.tracer(manager.at(shooter), called.args);
      },
      remove({ type, at }, ending) {
        if (ending === "destroyed" && type === "Bolt") effects.burst(at, colours.bolt, 0.8);
        if (ending === "destroyed" && type === "Wolf") effects.burst(at, colours.wolf, 2);
      },
    });
  }

  draw(me: Entity<World, "Player">, aim: number, nowMs: number): void {
    const camera = copy(this.manager.at(me));
    this.#look(camera);
    this.#ground(camera);
    for (const entity of this.client.entities.values()) if (entity.type === "Den") this.#den(entity);
    this.#walls();
    for (const drawable of this.manager.drawables) {
      this.#pen.save();
      this.#pen.translate(drawable.at.x, drawable.at.y);
      // A drawable with no entity is the player's own predicted bolt, which sets out along the aim.
      const angle = drawable.entity === me ? aim : this.#facing(drawable, drawable.entity ? 0 : aim);
      if (drawable.type === "Bolt") this.#bolt(angle);
      if (drawable.type === "Wolf") this.#wolf(angle);
      if (drawable.type === "Player" && drawable.entity) this.#player(drawable.entity, angle, drawable.entity === me);
      this.#pen.restore();
    }
    this.effects.draw(this.#pen, nowMs);
  }

  /** Makes the pen work in metres, with north up. */
  #look(camera: Spot): void {
    const { canvas } = this.#pen;
    const width = Math.round(innerWidth * devicePixelRatio);
    const height = Math.round(innerHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const scale = Math.max(width, height) / metresAcross;
    this.#pen.setTransform(scale, 0, 0, -scale, width / 2 - camera.x * scale, height / 2 + camera.y * scale);
  }

  #ground(camera: Spot): void {
    const pen = this.#pen;
    const [west, south] = [camera.x - metresAcross / 2, camera.y - metresAcross / 2];
    pen.fillStyle = colours.ground;
    pen.fillRect(west - 1, south - 1, metresAcross + 2, metresAcross + 2);
    pen.fillStyle = colours.border;
    for (let offset = 0; offset < metresAcross; offset += groupSide) {
      pen.fillRect(Math.ceil(west / groupSide) * groupSide + offset - 0.04, south, 0.08, metresAcross);
      pen.fillRect(west, Math.ceil(south / groupSide) * groupSide + offset - 0.04, metresAcross, 0.08);
    }
    // Tufts of grass, scattered by a rule that gives every client the same ones.
    pen.fillStyle = "#24402f";
    for (let x = Math.floor(west); x < west + metresAcross; x++) {
      for (let y = Math.floor(south); y < south + metresAcross; y++) {
        const chance = Math.abs(Math.sin(x * 71.3 + y * y * 19.7) * 997) % 1;
        if (chance < 0.12) pen.fillRect(x + chance * 8, y, 0.12, 0.3);
      }
    }
  }

  #walls(): void {
    const pen = this.#pen;
    for (const [colour, shift] of [[colours.shadow, 0.3] as const, [colours.wall, 0] as const]) {
      pen.fillStyle = colour;
      for (const { west, east, south, north } of this.walls.boxes) {
        pen.fillRect(west + shift, south - shift, east - west, north - south);
      }
    }
  }

  #den({ x, y }: Spot): void {
    this.#oval("#3a2c22", x, y, 1.9, 1.5);
    this.#oval("#0a0807", x, y, 1.2, 0.9);
  }

  #player(player: Entity<World, "Player">, angle: number, mine: boolean): void {
    const pen = this.#pen;
    const living = mine ? colours.me : colours.friend;
    const colour = player.fields.health > 0 ? living : colours.dead;
    pen.save();
    pen.rotate(angle);
    pen.fillStyle = "#e8edf2";
    pen.fillRect(0, -0.09, 1, 0.18);
    this.#oval(colour, 0, 0, playerRadius, playerRadius);
    pen.restore();

    pen.fillStyle = colours.shadow;
    pen.fillRect(-0.7, 0.85, 1.4, 0.16);
    pen.fillStyle = colour;
    pen.fillRect(-0.7, 0.85, (1.4 * player.fields.health) / 100, 0.16);
    pen.scale(0.05, -0.05);
    pen.font = "600 12px system-ui";
    pen.textAlign = "center";
    pen.fillText(player.owner, 0, -25);
  }

  #wolf(angle: number): void {
    this.#pen.rotate(angle);
    this.#polygon("#6f6c68", [-0.4, 0], [-0.75, 0.2], [-1.3, 0], [-0.75, -0.2]);
    this.#oval(colours.wolf, -0.1, 0, 0.58, 0.3);
    this.#polygon("#dcd8d2", [0.05, 0.44], [0.5, 0.26], [1, 0], [0.5, -0.26], [0.05, -0.44], [0.25, 0]);
    for (const side of [-1, 1]) this.#oval(colours.blood, 0.55, 0.12 * side, 0.07, 0.04);
  }

  #bolt(angle: number): void {
    this.#pen.rotate(angle);
    this.#oval(`${colours.bolt}44`, -0.5, 0, 0.8, 0.12);
    this.#oval(colours.bolt, 0, 0, 0.3, 0.13);
  }

  #oval(colour: string, x: number, y: number, along: number, across: number): void {
    const pen = this.#pen;
    pen.fillStyle = colour;
    pen.beginPath();
    pen.ellipse(x, y, along, across, 0, 0, 2 * Math.PI);
    pen.fill();
  }

  #polygon(colour: string, ...corners: [x: number, y: number][]): void {
    const pen = this.#pen;
    pen.fillStyle = colour;
    pen.beginPath();
    for (const [x, y] of corners) pen.lineTo(x, y);
    pen.fill();
  }

  #facing(drawable: Drawable<World>, atFirst: number): number {
    const at = copy(drawable.at);
    let facing = this.#facings.get(drawable) ?? { at, angle: atFirst };
    if (distance(facing.at, at) > 0.2) facing = { at, angle: bearing(facing.at, at) };
    this.#facings.set(drawable, facing);
    return facing.angle;
  }
}
