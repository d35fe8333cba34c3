import type { Manager } from "@ambit-net/client";
import { type Camera, caption, circle, levelColours, outline, ring } from "../shared/canvas.js";
import { shorten } from "../shared/format.js";
import type { World } from "./ambit.gen.js";
import type { Avatar } from "./avatar.js";
import type { Chat } from "./chat.js";
import { arrowhead, drawBubble, drawFountain, drawLantern, drawPortal, drawWalker } from "./sprites.js";
import { copiesInSight, drawTerrain, glow } from "./terrain.js";
import { borderMargin, type Game, groupSide, periodOf, type Thing } from "./world.js";

const rippleMs = 900;
const mostRipples = 200;
/** In metres, with its glow. */
const fountainReach = 20;

type Walker = Thing<"Bot" | "Player">;

/** Marks where something has entered or left the replica. */
interface Ripple {
  x: number;
  y: number;
  entering: boolean;
  sinceMs: number;
}

/** Draws the replica, each entity with just the detail that its level brings. */
export class Scene {
  #map = "meadow";
  /** The entity that the camera is on. */
  #followed: Thing | undefined;
  #ripples: Ripple[] = [];
  /** The group that the player is in, and where the frame around it is drawn while it catches up. */
  readonly #group = { x: 0, y: 0 };
  readonly #frame = { x: 0, y: 0 };

  constructor(
    private readonly game: Game,
    private readonly camera: Camera,
    private readonly smoothing: Manager<World>,
    private readonly avatar: Avatar,
    private readonly chat: Chat,
  ) {
    const ripple = ({ x, y, map }: Thing, entering: boolean) => {
      if (map === this.#map && this.#ripples.length < mostRipples) {
        this.#ripples.push({ x, y, entering, sinceMs: performance.now() });
      }
    };
    game.listen({ add: (entity) => ripple(entity, true), remove: (entity) => ripple(entity, false) });
  }

  draw(nowMs: number, seconds: number): void {
    this.camera.begin();
    this.#follow(seconds);
    drawTerrain(this.camera, this.#map, periodOf(this.game, this.#map));
    this.#drawViewFrame();
    const here = [...this.game.entities.values()].filter((entity) => entity.map === this.#map);
    for (const entity of here) this.#drawFixture(entity, nowMs);
    this.#drawFarBots(here);
    this.#drawRipples();
    const players = here.filter((entity) => entity.type === "Player");
    const near = here.filter((entity) => entity.type === "Bot").filter(({ level }) => level === "foreground");
    for (const entity of [...near, ...players]) this.#drawNear(entity, nowMs);
    this.#drawLabels([...players, ...near]);
    for (const [speaker, { text }] of this.chat.bubbles) {
      const [x, y] = this.#place(speaker);
      drawBubble(this.camera.pen, x, y - 2.2 * this.#unit, text);
    }
  }

  /** Sprites shrink less than the map does, so that they stay legible on a phone. */
  get #unit(): number {
    return Math.max(6.5, this.camera.scale);
  }

  #place(entity: Thing): [number, number] {
    const { x, y } = this.smoothing.at(entity);
    return [this.camera.left(x), this.camera.top(y)];
  }

  #follow(seconds: number): void {
    const { camera } = this;
    const me = this.avatar.entity;
    camera.scale = Math.max(5, Math.floor(Math.min(camera.width, camera.height) / 106));
    if (!me) return;
    const ease = me === this.#followed && me.map === this.#map ? 1 - Math.exp(-6 * seconds) : 1;
    this.#followed = me;
    this.#map = me.map;
    for (const axis of ["x", "y"] as const) {
      const offset = me[axis] - this.#group[axis] * groupSide;
      if (offset < -borderMargin || offset > groupSide + borderMargin) {
        this.#group[axis] = Math.floor(me[axis] / groupSide);
      }
      this.#frame[axis] += (this.#group[axis] - this.#frame[axis]) * ease;
      // Leaning towards the middle of the view keeps its edges on the screen.
      const aim = 0.55 * me[axis] + 0.45 * (this.#frame[axis] + 0.5) * groupSide;
      camera[axis] += (aim - camera[axis]) * ease;
    }
  }

  #drawViewFrame(): void {
    const { camera } = this;
    const { pen } = camera;
    const left = Math.round(camera.left((this.#frame.x - 1) * groupSide));
    const top = Math.round(camera.top((this.#frame.y + 2) * groupSide));
    const side = 3 * groupSide * camera.scale;
    pen.fillStyle = "#060c1a94";
    pen.fillRect(0, 0, camera.width, top);
    pen.fillRect(0, top + side, camera.width, camera.height);
    pen.fillRect(0, top, left, side);
    pen.fillRect(left + side, top, camera.width, side);

    pen.beginPath();
    for (const third of [side / 3, (2 * side) / 3]) {
      pen.moveTo(left + third, top);
      pen.lineTo(left + third, top + side);
      pen.moveTo(left, top + third);
      pen.lineTo(left + side, top + third);
    }
    outline(pen, "#ffffff14", 1);
    pen.beginPath();
    pen.rect(left, top, side, side);
    outline(pen, "#dff3ff70", 1.5);
    caption(pen, "Your view. Whatever is beyond it costs you nothing.", left + side / 2, top - 13, "#c5d6ea", 12);
  }

  #drawFixture(entity: Thing, nowMs: number): void {
    if (entity.type === "Bot" || entity.type === "Player") return;
    const { pen } = this.camera;
    const [x, y] = this.#place(entity);
    if (entity.type === "Lantern") drawLantern(pen, x, y, this.camera.scale, entity.fields.lit ?? false, nowMs);
    else if (entity.type === "Portal") drawPortal(pen, x, y, this.#unit, entity.fields.leads_to ?? "", nowMs);
    else this.#drawFountain(entity, nowMs);
  }

  /** The fountain is seen from anywhere, so a wide screen may show it both ahead and behind. */
  #drawFountain(fountain: Thing, nowMs: number): void {
    const { camera } = this;
    for (const { x, y } of copiesInSight(camera, fountain, fountainReach, periodOf(this.game, this.#map))) {
      drawFountain(camera.pen, camera.left(x), camera.top(y), camera.scale, nowMs);
    }
  }

  /** One path for each level keeps a crowd of thousands cheap. */
  #drawFarBots(here: Thing[]): void {
    const { pen } = this.camera;
    for (const level of ["background", "midground"] as const) {
      pen.beginPath();
      for (const bot of here) {
        if (bot.type !== "Bot" || bot.level !== level) continue;
        const [x, y] = this.#place(bot);
        if (level === "background") circle(pen, x, y, 0.33 * this.#unit);
        else arrowhead(pen, x, y, 0.85 * this.#unit, bot.fields.yaw ?? 0);
      }
      pen.fillStyle = levelColours[level];
      pen.fill();
    }
  }

  #look(entity: Walker): { colour: string; radius: number } {
    if (entity.type === "Bot") return { colour: levelColours.foreground, radius: 1.05 * this.#unit };
    return { colour: entity === this.avatar.entity ? "#f4f7ff" : "#ff8fbb", radius: 1.5 * this.#unit };
  }

  #drawNear(entity: Walker, nowMs: number): void {
    const { pen } = this.camera;
    const [x, y] = this.#place(entity);
    const { colour, radius } = this.#look(entity);
    if (entity.type === "Player") glow(pen, x, y, 3 * radius, `${colour}66`);
    const gait = entity.type === "Bot" ? nowMs / 130 + entity.x : entity.x + entity.y / 2;
    drawWalker(pen, x, y, radius, entity.fields.yaw ?? 0, colour, gait);
  }

  /** A bot goes without its label where that would cover an earlier one. */
  #drawLabels(walkers: Walker[]): void {
    const taken: { x: number; y: number; half: number }[] = [];
    for (const entity of walkers) {
      const { colour, radius } = this.#look(entity);
      const label = shorten(entity.fields.label ?? "", 20) + (entity === this.avatar.entity ? " (you)" : "");
      const [x, top] = this.#place(entity);
      const y = top + radius + 11;
      const half = 3.6 * label.length;
      const covers = taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 14);
      if (covers && entity.type === "Bot") continue;
      taken.push({ x, y, half });
      caption(this.camera.pen, label, x, y, colour, entity.type === "Player" ? 13 : 11);
    }
  }

  #drawRipples(): void {
    const { camera } = this;
    const { pen } = camera;
    const nowMs = performance.now();
    this.#ripples = this.#ripples.filter(({ sinceMs }) => nowMs - sinceMs < rippleMs);
    for (const { x, y, entering, sinceMs } of this.#ripples) {
      const age = (nowMs - sinceMs) / rippleMs;
      pen.globalAlpha = 1 - age;
      const radius = 3 + 11 * (entering ? age : 1 - age);
      ring(pen, camera.left(x), camera.top(y), radius, entering ? "#9dffc0" : "#ff8a7a", 1.5);
    }
    pen.globalAlpha = 1;
    const { goal } = this.avatar.steering;
    if (goal) ring(pen, camera.left(goal.x), camera.top(goal.y), 6 + Math.sin(nowMs / 120), "#ffffffb0", 2);
  }
}
