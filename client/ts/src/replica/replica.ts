import type { Motion } from "../listener.js";
import { type Json, same } from "../values/json.js";
import { Audience, type Field, Notify } from "../values/schema.js";
import type { FrameDecoder } from "../wire/frame.js";
import type { Event } from "../wire/messages.js";
import type { Slot } from "../wire/slot.js";
import type { Point } from "../world.js";
import { Converter } from "./coordinates.js";
import { HeldEntity } from "./entity.js";
import { Focus } from "./focus.js";
import type { Notices } from "./notices.js";
import { OwnWrites, position } from "./own.js";

export type Decoder = FrameDecoder<HeldEntity>;

const glide: Motion = Object.freeze({ teleport: false, newMap: false });
const jump: Motion = Object.freeze({ teleport: true, newMap: false });
const jumpToMap: Motion = Object.freeze({ teleport: true, newMap: true });

/** The entities in view. It follows a connection's slots, and says what must fire. */
export class Replica {
  readonly entities = new Map<string, HeldEntity>();
  readonly own = new OwnWrites();
  readonly converter = new Converter();
  readonly focus: Focus;
  /** Rises whenever an entity comes or goes, or may have come to be elsewhere. */
  revision = 0;
  /** Undefined in a world in which a client holds nothing on other maps. */
  viewedMaps: readonly string[] | undefined;

  private readonly byName = new Map<string, HeldEntity>();
  /** The entities that an unfinished resume has seen destroyed. */
  private readonly destroyed = new Set<string>();
  private events: readonly Event[] = [];
  /** The entities and fields that have a Written among the events, worked out on first need. */
  private written: Set<string> | undefined;

  constructor(private readonly notices: Notices) {
    this.focus = new Focus(this.converter, this.entities, notices);
  }

  named(map: string, name: string): HeldEntity | undefined {
    return this.byName.get(nameKey({ map, name }));
  }

  isElsewhere({ map }: { readonly map: string }): boolean {
    return this.viewedMaps?.includes(map) === false;
  }

  setViewedMaps(maps: readonly string[] | undefined): void {
    this.viewedMaps = maps;
    this.revision++;
  }

  owned(): string[] {
    return [...this.entities.values()].filter((entity) => entity.audience === Audience.owner).map(({ id }) => id);
  }

  /** The gateway keeps an offset current only below the client's own entities. */
  offset({ carried, parent }: HeldEntity): Point | undefined {
    if (carried?.parent !== parent) return undefined;
    let above = this.entities.get(parent);
    // Frames of two ticks may for a moment make a cycle of attachments.
    for (let left = this.entities.size; above && left > 0; left--) {
      if (above.audience === Audience.owner) return carried.offset;
      above = this.entities.get(above.parent);
    }
    return undefined;
  }

  /** Notes the entities that a Welcome lists as destroyed, for the `resume`. */
  noteDestroyed(ids: readonly string[]): void {
    for (const id of ids) this.destroyed.add(id);
  }

  /** Applies the message that the decoder has just read. */
  applyFrame(decoder: Decoder, events: readonly Event[]): void {
    this.begin(events);
    const { touched } = decoder;
    for (let i = 0; i < touched.length; i++) {
      const slot = touched.at(i);
      if (slot.held) this.update(slot.held, slot, decoder, false);
      else this.add(slot, decoder);
    }
    this.postEvents();
    for (const { held, destroyed } of decoder.removed) if (held) this.remove(held, destroyed);
  }

  /** Stands in for `applyFrame` during a resume. The decoder forgets a removed slot, so destructions are noted here. */
  skipFrame({ removed }: Decoder): void {
    for (const { id, destroyed } of removed) if (destroyed && this.entities.has(id)) this.destroyed.add(id);
  }

  /** Takes on all that a new connection has said, as if it were one frame. */
  resume(decoder: Decoder, events: readonly Event[]): void {
    this.begin(events);
    decoder.forgetLastFrame();
    for (const slot of decoder.byId.values()) {
      slot.held = this.entities.get(slot.id);
      slot.held?.adopt(slot.type);
      if (slot.held) this.update(slot.held, slot, decoder, true);
      else this.addAfterParents(slot, decoder);
    }
    this.postEvents();
    for (const [id, entity] of this.entities) if (!decoder.byId.has(id)) this.remove(entity, this.destroyed.has(id));
    this.destroyed.clear();
    this.focus.recentred = true;
  }

  private begin(events: readonly Event[]): void {
    this.events = events;
    this.written = undefined;
  }

  /** A child may have been attached, during the resume, to an entity that came after it. */
  private addAfterParents(slot: Slot<HeldEntity>, decoder: Decoder): void {
    const chain = new Set<Slot<HeldEntity>>();
    let next: Slot<HeldEntity> | undefined = slot;
    while (next && !this.entities.has(next.id) && !chain.has(next)) {
      chain.add(next);
      next = decoder.byId.get(next.parent);
    }
    for (const member of [...chain].reverse()) this.add(member, decoder);
  }

  private add(slot: Slot<HeldEntity>, decoder: Decoder): void {
    const entity = new HeldEntity(slot.id, slot.type, slot.name, this.converter);
    slot.held = entity;
    this.entities.set(entity.id, entity);
    this.revision++;
    this.takeHeader(entity, slot);
    takePosition(entity, slot, decoder);
    takeReport(entity, slot);
    this.notices.post("adds", "add", entity);
    for (const field of slot.type.fields) {
      if (field.reaches(slot.level, slot.audience, slot.teams))
        this.take(entity, field, slot.values[field.index] as Json, false);
    }
  }

  private update(entity: HeldEntity, slot: Slot, decoder: Decoder, resuming: boolean): void {
    if (resuming || slot.detailFrame === decoder.frames || slot.audience === Audience.owner) {
      this.updateInFull(entity, slot, decoder, resuming);
      return;
    }
    // At most the track has advanced, as in nearly every update.
    if (slot.positionFrame !== decoder.frames) return;
    const moved = takePosition(entity, slot, decoder);
    if (moved) this.notices.move(entity, glide);
    for (const field of slot.channels as readonly Field[]) {
      this.take(entity, field, slot.values[field.index] as Json, true);
    }
  }

  private updateInFull(entity: HeldEntity, slot: Slot, decoder: Decoder, resuming: boolean): void {
    const { levelNumber, audience, teams } = entity;
    const motion = slot.map !== entity.map ? jumpToMap : slot.teleports !== entity.teleports ? jump : glide;
    if (motion === jumpToMap) this.revision++;
    if (slot.audience !== Audience.owner) this.own.ahead.delete(entity);
    else if (slot.grant !== entity.grant || slot.parent) this.own.ahead.get(entity)?.delete(position);
    if (slot.level !== levelNumber) this.notices.post("headers", "level", entity);
    if (slot.owner !== entity.owner) this.notices.post("headers", "owner", entity);
    if (slot.parent !== entity.parent) this.notices.post("headers", "parent", entity);
    if (!same(slot.teams, teams)) this.notices.post("headers", "share", entity);
    this.takeHeader(entity, slot);

    const hasPosition = resuming || slot.positionFrame === decoder.frames;
    const taken = hasPosition && !this.own.stands(entity, position, slot.positionSeen);
    if (motion.teleport) {
      entity.time = timeOf(slot, decoder);
      entity.image = undefined;
    }
    const moved = taken && takePosition(entity, slot, decoder);
    if (moved || motion.teleport) this.notices.move(entity, motion);
    takeReport(entity, slot);

    for (const field of slot.type.fields) {
      const reached = field.reaches(levelNumber, audience, teams);
      if (!field.reaches(slot.level, slot.audience, slot.teams)) {
        this.lose(entity, field, reached);
      } else if (!resuming && slot.fieldFrames[field.index] !== decoder.frames) {
        if (entity.values[field.index] === undefined) entity.hold(field, field.default);
      } else if (!this.own.stands(entity, field.name, slot.fieldSeen?.get(field) ?? 0)) {
        this.take(entity, field, slot.values[field.index] as Json, reached && !resuming);
      }
    }
  }

  private takeHeader(entity: HeldEntity, slot: Slot): void {
    if (entity.name && entity.map !== slot.map) {
      this.unname(entity);
      this.byName.set(nameKey(slot), entity);
    }
    entity.levelNumber = slot.level;
    entity.audience = slot.audience;
    entity.owner = slot.owner;
    entity.parent = slot.parent;
    entity.map = slot.map;
    entity.loop = slot.loop;
    entity.teleports = slot.teleports;
    entity.grant = slot.grant;
    entity.teams = slot.teams;
  }

  private take(entity: HeldEntity, field: Field, value: Json, live: boolean): void {
    const held = entity.values[field.index];
    if (typeof value === "object" ? same(held, value) : held === value) return;
    entity.hold(field, value);
    if (held === undefined && same(field.default, value)) return;
    if (field.notify === Notify.whileRelevant && !live) return;
    if (field.notify === Notify.always && this.isWritten(entity, field)) return;
    this.notices.change(entity, field.name, value);
  }

  /** Deals with a field that does not reach the viewer. */
  private lose(entity: HeldEntity, field: Field, reached: boolean): void {
    const held = entity.values[field.index];
    if (held === undefined) return;
    if (!field.admits(entity.audience, entity.teams)) {
      entity.forget(field);
    } else if (field.resets) {
      entity.hold(field, field.default);
      const differs = !same(held, field.default);
      const fires = field.notify === Notify.always ? reached : differs && field.notify !== Notify.whileRelevant;
      if (fires) this.notices.change(entity, field.name, field.default);
    }
  }

  private isWritten(entity: HeldEntity, field: Field): boolean {
    this.written ??= new Set(this.events.flatMap((event) => (event.kind === "written" ? event.id + event.field : [])));
    return this.written.has(entity.id + field.name);
  }

  private postEvents(): void {
    for (const event of this.events) {
      if (event.kind === "called") {
        this.notices.post("events", "call", event.called);
      } else if (event.kind === "written") {
        const entity = this.entities.get(event.id);
        if (entity) this.notices.post("events", "change", entity, event.field, event.value);
      } else if (event.kind === "predicted") {
        const entity = this.entities.get(event.id);
        if (entity) entity.prediction = { number: event.number, index: event.index };
      } else if (event.kind === "carried") {
        const entity = this.entities.get(event.id);
        if (!entity) continue;
        entity.carried = event;
        this.notices.post("events", "carried", entity);
      } else if ("user" in event) {
        this.notices.post("events", event.kind, event.user);
      }
    }
  }

  private remove(entity: HeldEntity, destroyed: boolean): void {
    this.entities.delete(entity.id);
    this.own.ahead.delete(entity);
    this.unname(entity);
    this.revision++;
    this.notices.post("removals", "remove", entity, destroyed);
  }

  private unname(entity: HeldEntity): void {
    if (this.named(entity.map, entity.name) === entity) this.byName.delete(nameKey(entity));
  }
}

/** Reports whether the position differs. */
function takePosition(entity: HeldEntity, slot: Slot, decoder: Decoder): boolean {
  const x = slot.metres(0);
  const y = slot.metres(1);
  const z = slot.metres(2);
  const { inMap } = entity;
  const differs = x !== inMap.x || y !== inMap.y || z !== inMap.z;
  inMap.set(x, y, z);
  entity.time = timeOf(slot, decoder);
  return differs;
}

function takeReport(entity: HeldEntity, slot: Slot): void {
  const { model } = slot.type;
  const data = model && (slot.data?.get(model) ?? model.defaultData);
  if (data !== entity.report?.data) entity.report = data && { data, at: entity.mapAt };
}

function timeOf(slot: Slot, decoder: Decoder): number {
  return (slot.tick * 1000) / decoder.tickRate;
}

function nameKey({ map, name }: { map: string; name: string }): string {
  return `${map}\n${name}`;
}
