import type { Spot } from "./geometry.js";

/** The keyboard and the mouse. Keys go by their place, so WASD works on any layout. */
export class Controls {
  /** The angle from the middle of the window, where the player is drawn, to the pointer. */
  angle = 0;

  readonly #held = new Set<string>();
  /** A click may begin and end between two frames, and must still fire. */
  readonly #clicked = new Set<string>();

  constructor() {
    addEventListener("keydown", (event) => this.#press(event.code));
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("mousedown", (event) => this.#press(`Mouse${event.button}`));
    addEventListener("mouseup", (event) => this.#held.delete(`Mouse${event.button}`));
    addEventListener("blur", () => this.#held.clear());
    addEventListener("contextmenu", (event) => event.preventDefault());
    addEventListener("mousemove", (event) => {
      this.angle = Math.atan2(innerHeight / 2 - event.clientY, event.clientX - innerWidth / 2);
    });
  }

  stick(): Spot {
    const held = (...codes: string[]) => Number(codes.some((code) => this.#held.has(code)));
    return {
      x: held("KeyD", "ArrowRight") - held("KeyA", "ArrowLeft"),
      y: held("KeyW", "ArrowUp") - held("KeyS", "ArrowDown"),
    };
  }

  /** The triggers that are held, or that have been pulled since the last call. */
  takeTriggers(): { rifle: boolean; crossbow: boolean } {
    const pulled = (...codes: string[]) => codes.some((code) => this.#held.has(code) || this.#clicked.has(code));
    const triggers = { rifle: pulled("Mouse0"), crossbow: pulled("Mouse2", "Space") };
    this.#clicked.clear();
    return triggers;
  }

  #press(code: string): void {
    this.#held.add(code);
    this.#clicked.add(code);
  }
}
