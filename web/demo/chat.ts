import { byId, make } from "../shared/dom.js";
import type { Avatar } from "./avatar.js";
import { notifyFailure } from "./panels.js";
import type { Game, Thing } from "./world.js";

const bubbleMs = 6000;
const loggedLines = 4;

/** Speech is a call to an entity's viewers: it is not stored, and only those in sight hear it. */
export class Chat {
  readonly bubbles = new Map<Thing, { text: string }>();

  constructor(game: Game, avatar: Avatar) {
    const line = byId<HTMLInputElement>("line");
    addEventListener("keydown", (event) => {
      const typing = event.target instanceof HTMLInputElement ? event.target : undefined;
      if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
      if (event.key === "Enter" && event.target === document.body) line.focus();
      if (event.key === "Enter" && typing === line && line.value.trim() && avatar.entity) {
        game.call(avatar.entity, "Say", { text: line.value }).catch(notifyFailure);
        line.value = "";
      }
      typing?.blur();
    });
    game.listen({
      call: (called) => {
        const speaker = game.entity(called.id);
        if (speaker && called.method === "Say") this.#hear(speaker, called.args.text);
      },
      level: (entity) => {
        if (entity.type === "Bot") this.bubbles.delete(entity);
      },
      remove: (entity) => this.bubbles.delete(entity),
    });
  }

  #hear(speaker: Thing, text: string): void {
    const bubble = { text };
    this.bubbles.set(speaker, bubble);
    setTimeout(() => {
      if (this.bubbles.get(speaker) === bubble) this.bubbles.delete(speaker);
    }, bubbleMs);
    if (speaker.type !== "Player") return;
    const log = byId("chat");
    const entry = make("li");
    entry.append(make("b", speaker.fields.label || speaker.owner), make("span", text));
    log.append(entry);
    if (log.children.length > loggedLines) log.firstElementChild?.remove();
  }
}
