import { ahead, copy, type Spot } from "./geometry.js";

type Pen = CanvasRenderingContext2D;

/** A hidden tab draws nothing, so nothing would end its effects. */
const maxEffects = 200;

interface Effect {
  readonly lastsMs: number;
  /** It is set by the first frame that draws the effect, so that even a slow page shows each one. */
  beganMs?: number;
  /** `age` runs from 0 to 1. */
  draw(pen: Pen, age: number): void;
}

/** Flashes that fade by themselves, and that the server knows nothing of. */
export class Effects {
  #effects: Effect[] = [];

  tracer(from: Spot, to: Spot): void {
    const start = copy(from);
    this.#add(140, (pen) => {
      pen.strokeStyle = "#ffe9a8";
      pen.lineWidth = 0.09;
      pen.beginPath();
      pen.moveTo(start.x, start.y);
      pen.lineTo(to.x, to.y);
      pen.stroke();
    });
  }

  burst(at: Spot, colour: string, metres: number): void {
    const centre = copy(at);
    const sparks = Array.from({ length: 12 }, () => ({ angle: Math.random() * 2 * Math.PI, reach: Math.random() }));
    this.#add(450, (pen, age) => {
      pen.fillStyle = colour;
      for (const { angle, reach } of sparks) {
        const { x, y } = ahead(centre, angle, metres * reach * Math.sqrt(age + 0.1));
        pen.fillRect(x - 0.09, y - 0.09, 0.18, 0.18);
      }
    });
  }

  draw(pen: Pen, nowMs: number): void {
    this.#effects = this.#effects.filter(({ beganMs = nowMs, lastsMs }) => nowMs - beganMs < lastsMs);
    for (const effect of this.#effects) {
      effect.beganMs ??= nowMs;
      const age = (nowMs - effect.beganMs) / effect.lastsMs;
      pen.globalAlpha = 1 - age;
      effect.draw(pen, age);
    }
    pen.globalAlpha = 1;
  }

  #add(lastsMs: number, draw: Effect["draw"]): void {
    if (this.#effects.length < maxEffects) this.#effects.push({ lastsMs, draw });
  }
}
