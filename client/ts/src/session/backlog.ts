import type { Called } from "../listener.js";
import type { Event } from "../wire/messages.js";

const maxKept = 4096;

/** Knows who is online, and keeps the events that arrive while a client resumes. */
export class Backlog {
  private online = new Set<string>();
  private onlineNow = new Set<string>();
  private kept: Event[] = [];

  /** Notes an event that is being delivered. */
  note(event: Event): void {
    track(this.online, event);
  }

  /** A new connection tells who is online from the start, and its values are newer than any kept write. */
  restart(): void {
    this.onlineNow = new Set();
    this.kept = this.kept.filter((event) => event.kind === "called");
  }

  keep(event: Event): void {
    if ("user" in event) track(this.onlineNow, event);
    else this.kept.push(event);
  }

  /** If too many events are kept, returns the calls so that they are delivered early, and forgets the writes. */
  overflow(): Called[] {
    if (this.kept.length <= maxKept) return [];
    return this.kept.splice(0).flatMap((event) => (event.kind === "called" ? event.called : []));
  }

  /** Returns the kept events, and how the list of users differs. */
  release(): Event[] {
    const { online, onlineNow, kept } = this;
    for (const user of [...onlineNow].sort()) if (!online.has(user)) kept.push({ kind: "joined", user });
    for (const user of [...online].sort()) if (!onlineNow.has(user)) kept.push({ kind: "left", user });
    this.online = onlineNow;
    this.kept = [];
    return kept;
  }
}

function track(online: Set<string>, event: Event): void {
  if (event.kind === "joined") online.add(event.user);
  else if (event.kind === "left") online.delete(event.user);
}
