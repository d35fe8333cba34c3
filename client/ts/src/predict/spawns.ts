import type { Client } from "../client.js";
import type { AnyWorld, TypeName, World } from "../world.js";
import type { FrameClock } from "./clock.js";
import { HeldDrawable, type Path } from "./drawable.js";
import { Follower } from "./follower.js";
import type { Instance } from "./instance.js";
import type { Scene } from "./scene.js";
import { Vector, vectorOf } from "./vector.js";

/** A spawn is withdrawn if its entity has not come by so long after its command's reply, or at all by the longest wait. */
const afterReplyMs = 300;
const maxWaitMs = 3000;
/** Bounds the spawns that wait for their entities. One more withdraws the oldest. */
const maxPredictions = 1024;

/** An entity that a command is expected to make. */
export interface PredictedSpawn<W extends World = AnyWorld> {
  /** A type that the manager moves, by `register` or `interpolate`. */
  readonly type: TypeName<W>;
  readonly path: Path;
}

/** Sends what makes the spawns, with their number. It calls `settle` once the authority has dealt with that. */
export type Send = (prediction: number, settle: (failed: boolean) => void) => void;

interface Prediction {
  readonly drawable: HeldDrawable;
  /** In the map's coordinates, but not wrapped. */
  readonly path: Path;
  /** What the entity's `prediction` will be. */
  readonly number: number;
  readonly index: number;
  ageMs: number;
  /** The age at which it is withdrawn. */
  limitMs: number;
  outcome?: "succeeded" | "failed";
}

/** The spawns that are shown, and whose entities have not come. See "Predicted spawns" in docs/protocol.md. */
export class Spawns {
  /** Oldest first. */
  readonly #waiting = new Set<Prediction>();
  #lastNumber = 0;

  constructor(
    private readonly client: Client,
    private readonly clock: FrameClock,
    private readonly scene: Scene,
  ) {}

  predict(spawns: readonly PredictedSpawn[], send: Send): HeldDrawable[] {
    // An entity keeps its number for life, so a page that has been loaded again must not repeat one.
    const number = Math.max(this.#lastNumber + 1, Math.floor(this.client.now() * 1000));
    this.#lastNumber = number;
    const counts = new Map<string, number>();
    const { coordinates } = this.client;
    const origin = vectorOf(coordinates.origin);
    const predictions = spawns.map(({ type, path: given }) => {
      const path: Path = (seconds) => vectorOf(given(seconds)).add(origin).point;
      const index = counts.get(type) ?? 0;
      counts.set(type, index + 1);
      const at = new Vector();
      const drawable = new HeldDrawable(type, () =>
        at.setPoint(path(prediction.ageMs / 1000)).subtract(vectorOf(coordinates.origin)),
      );
      const prediction: Prediction = { drawable, path, number, index, ageMs: 0, limitMs: maxWaitMs };
      return prediction;
    });
    send(number, (failed) => {
      for (const prediction of predictions) prediction.outcome = failed ? "failed" : "succeeded";
    });
    for (const prediction of predictions) {
      this.#waiting.add(prediction);
      this.scene.show(prediction.drawable);
    }
    for (const oldest of this.#waiting) {
      if (this.#waiting.size <= maxPredictions) break;
      this.#withdraw(oldest);
    }
    return predictions.map(({ drawable }) => drawable);
  }

  /** Gives the drawable that has been standing in for a new instance, if any, and sets the instance on its course. */
  take({ entity, driver }: Instance): HeldDrawable | undefined {
    if (!entity.prediction) return undefined;
    const { number, index } = entity.prediction;
    const found = [...this.#waiting].find(
      (p) => p.number === number && p.index === index && p.drawable.type === entity.type,
    );
    if (!found) return undefined;
    this.#waiting.delete(found);
    if (driver instanceof Follower) driver.setCourse(found.path, found.ageMs);
    return found.drawable;
  }

  /** It runs before the frame's callbacks, so that a spawn which one of those predicts is first drawn at its start. */
  frame(): void {
    if (this.#waiting.size === 0) return;
    for (const prediction of [...this.#waiting]) {
      prediction.ageMs += this.clock.lengthMs;
      if (prediction.outcome) prediction.limitMs = Math.min(prediction.limitMs, prediction.ageMs + afterReplyMs);
      const hopeless = prediction.outcome === "failed" || !this.client.connected;
      if (hopeless || prediction.ageMs >= prediction.limitMs) this.#withdraw(prediction);
    }
  }

  #withdraw(prediction: Prediction): void {
    const waited = this.#waiting.delete(prediction);
    if (waited) this.scene.hide(prediction.drawable, "withdrawn");
  }
}
