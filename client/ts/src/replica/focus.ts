import { type Axis, flat, type Loop, loopOf, pointOf, zero } from "../values/loop.js";
import type { Point } from "../world.js";
import type { Converter } from "./coordinates.js";
import type { HeldEntity } from "./entity.js";
import type { Notices } from "./notices.js";
import type { Decoder } from "./replica.js";

/**
 * The share of a period by which a centre may lag behind the view. Whenever a centre moves, every entity must be checked
 * for a new image, which is too much for every frame.
 */
const centreSlack = 1 / 64;

/**
 * Keeps the client's coordinates near a player's or a spectator's view, or a server's unnamed one. The focus never jumps at
 * a seam, but goes on past the period.
 */
export class Focus {
  /** The view's entity, or else its place as the image that the user gave. */
  view: { readonly follow?: string; readonly map?: string; readonly at: Point } = { at: zero };
  /** How far the focus may get from the origin, or 0 if the origin stays put. */
  originRadius = 0;
  /** Entities that no frame has touched may have new images. */
  recentred = false;

  constructor(
    private readonly converter: Converter,
    private readonly entities: ReadonlyMap<string, HeldEntity>,
    private readonly notices: Notices,
  ) {}

  /** Returns by how much the origin has moved. */
  setOrigin(origin: Point): Point {
    const shift = pointOf((axis) => origin[axis] - this.converter.origin[axis]);
    this.converter.origin = pointOf((axis) => origin[axis]);
    return shift;
  }

  /**
   * Takes the position that an owner has given its entity. A game may keep that position in variables of its own, so if the
   * view follows the entity, the very image that was written becomes the one that is shown.
   */
  placedByOwner(entity: HeldEntity, written: Point): void {
    if (entity.loop === flat) return;
    if (entity.id === this.view.follow) this.#recentre(entity.loop, this.converter.unwrapped(written));
    entity.image = imageOf(entity);
  }

  /** Runs after anything that may have moved entities or the view. */
  follow({ touched }: Decoder): void {
    const { converter, originRadius, view } = this;
    const followed = this.entities.get(view.follow ?? "");
    const map = followed?.map ?? view.map;
    if (map && (originRadius > 0 || !converter.isIdentity)) {
      const at = followed ? imageOf(followed) : view.at;
      this.#recentre(loopOf(converter.loops, map), at);
      if (
        originRadius > 0 &&
        at.some((metres, axis) => Math.abs(metres - converter.origin[axis as Axis]) > originRadius)
      ) {
        this.notices.post("origin", "origin", this.setOrigin(pointOf((axis) => Math.floor(at[axis] + 0.5))));
      }
    }
    if (converter.loops.size === 0) return;
    for (let i = 0; i < touched.length; i++) this.#checkImage(touched.at(i).held);
    if (this.recentred) for (const entity of this.entities.values()) this.#checkImage(entity);
    this.recentred = false;
  }

  #recentre(loop: Loop, at: Point): void {
    if (!loop.separates(at, loop.centre, centreSlack)) return;
    loop.centre = at;
    this.recentred = true;
  }

  /** Tells of an entity whose image has jumped to the other side of the view. */
  #checkImage(entity: HeldEntity | undefined): void {
    if (!entity || this.entities.get(entity.id) !== entity) return;
    const image = imageOf(entity);
    if (entity.image && entity.loop.separates(image, entity.image, 1 / 2)) this.notices.post("images", "image", entity);
    entity.image = image;
  }
}

function imageOf({ loop, mapAt }: HeldEntity): Point {
  return pointOf((axis) => loop.nearest(axis, mapAt[axis], loop.centre[axis]));
}
