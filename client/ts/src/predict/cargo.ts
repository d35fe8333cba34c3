import type { Client } from "../client.js";
import type { HeldEntity } from "../replica/entity.js";
import type { Entity, Point } from "../world.js";
import type { FrameClock } from "./clock.js";
import { type Position, Vector } from "./vector.js";

/** Stops a cycle, which attachments that were read at different moments could make. */
const maxDepth = 64;

/** An entity that the player carries, or has carried. */
class Item {
  /** Undefined while the entity is not carried. */
  parent: Entity | undefined = undefined;
  offset: Point | undefined = undefined;
  /** What is left of the jump that a change of parent or offset would have been. */
  readonly slack = new Vector();
  slackForMs = 0;
  /** The next change must not be smoothed. */
  jumped = false;
  readonly shown = new Vector();
}

/** What cargo needs to know of how the manager draws an entity otherwise. */
export interface Drawing {
  looseAt(entity: Position): Position;
  /** Whether the entity keeps to its parent by itself, as a predicted passenger does. */
  isSteered(entity: Entity): boolean;
  /** Whether the entity's drawable is still to come. */
  isAwaited(entity: Entity): boolean;
}

/**
 * A player is drawn in the present, and other entities in the past, so a sword would trail behind the hand that holds it.
 * What hangs from one of the player's own entities is therefore drawn from its parent and its offset, not from its states.
 */
export class Cargo {
  readonly #items = new Map<Position, Item>();

  constructor(
    private readonly client: Client,
    private readonly clock: FrameClock,
    private readonly drawing: Drawing,
  ) {}

  add(entity: Entity): void {
    if (!this.#items.has(entity) && this.client.offset(entity)) this.#items.set(entity, new Item());
  }

  noteJump(entity: Entity): void {
    const item = this.#items.get(entity);
    if (item) item.jumped = true;
  }

  forget(entity: Entity): void {
    this.#items.delete(entity);
  }

  /** In the map's coordinates. */
  at(entity: Position, depth = 0): Position {
    const item = this.#items.size > 0 ? this.#items.get(entity) : undefined;
    if (!item) return this.drawing.looseAt(entity);
    const { parent, offset, shown, slack } = item;
    if (!parent || !offset || depth > maxDepth) return shown.copy(this.drawing.looseAt(entity)).add(slack);
    const angle = (parent.heading * Math.PI) / 180;
    const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
    const { x, y, z } = this.at(parent, depth + 1);
    return shown
      .set(x + offset[0] * cos - offset[1] * sin, y + offset[0] * sin + offset[1] * cos, z + offset[2])
      .add(slack);
  }

  frame(): void {
    for (const item of this.#items.values()) item.slackForMs = this.clock.fade(item.slack, item.slackForMs);
    // Each change leaves its entity drawn where it was, so the order of the changes does not matter.
    for (const [entity, item] of this.#items) this.#reattach(entity as Entity, item);
  }

  #reattach(entity: Entity, item: Item): void {
    const offset = this.drawing.isSteered(entity) ? undefined : this.client.offset(entity);
    const parent = offset && this.client.entity(entity.parent);
    if (parent !== item.parent || offset !== item.offset) {
      const before = new Vector().copy(this.at(entity));
      item.parent = parent;
      item.offset = offset;
      const after = this.at(entity);
      item.slack.add(before.beside(after, (entity as HeldEntity).loop).subtract(after));
      item.slackForMs = this.clock.smoothingMs;
    }
    if (item.jumped || this.drawing.isAwaited(entity)) item.slack.set(0, 0, 0);
    item.jumped = false;
  }
}
