import { ConnectionError } from "@ambit-net/client";
import { levels } from "../shared/canvas.js";
import { byId, make, setText, showEach } from "../shared/dom.js";
import { count } from "../shared/format.js";
import type { Avatar } from "./avatar.js";
import { type Game, periodOf, type Thing } from "./world.js";

const listedPlayers = 6;
let noticeTimer: number | undefined;

/** Shows a line over the world for a while. An empty one takes it away. */
export function notify(text: string, forMs = 4000): void {
  const notice = byId("notice");
  setText(notice, text);
  notice.hidden = text === "";
  clearTimeout(noticeTimer);
  if (text && forMs < Infinity) noticeTimer = window.setTimeout(() => notify(""), forMs);
}

export function notifyFailure(failure: unknown): void {
  const lasting = failure instanceof ConnectionError;
  notify(failure instanceof Error ? failure.message : String(failure), lasting ? Infinity : undefined);
}

function fountainOf(game: Game): Thing<"Fountain"> | undefined {
  return game.entity(game.named("meadow", "fountain")?.id ?? "", "Fountain");
}

export function summonOnClick(game: Game): void {
  const button = byId("summon");
  button.addEventListener("click", () => {
    const fountain = fountainOf(game);
    if (fountain) game.call(fountain, "Summon").catch(notifyFailure);
    button.blur();
  });
}

/** Fills in everything that follows from the replica. */
export function showCompany(game: Game, avatar: Avatar): void {
  const walkers = { foreground: 0, midground: 0, background: 0 };
  const players: Thing<"Player">[] = [];
  for (const entity of game.entities.values()) {
    if (entity === avatar.entity || (entity.type !== "Bot" && entity.type !== "Player")) continue;
    walkers[entity.level]++;
    if (entity.type === "Player" && players.length < listedPlayers) players.push(entity);
  }
  for (const level of levels) setText(byId(level), count(walkers[level]));
  setText(byId("held"), count(game.entities.size));
  setText(byId("place"), avatar.entity ? `on the map “${avatar.entity.map}”` : "");

  showEach(byId("players"), "li", players, (row, { fields, owner, map, x, y }) => {
    const period = periodOf(game, map);
    // Each tab counts its own laps, so all give the shortest way from the middle of the map.
    const place = [x, y].map((metres) =>
      Math.round(period > 0 ? metres - period * Math.round(metres / period) : metres),
    );
    row.replaceChildren(make("b", fields.label || owner), make("span", place.join(", ")));
  });

  const fountain = fountainOf(game);
  const secondsLeft = Math.ceil((fountain?.fields.crowd_until ?? 0) - game.now() / 1000);
  const summon = byId<HTMLButtonElement>("summon");
  summon.disabled = !fountain || secondsLeft > 0;
  setText(summon, secondsLeft > 0 ? `Crowd: ${secondsLeft} s` : "Call a crowd");
}
