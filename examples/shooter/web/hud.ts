import type { Client, Entity } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";

/** Writes the text over the picture. It sets only `textContent`, so no player's name can become markup. */
export function showHud(client: Client<World>, me: Entity<World, "Player"> | undefined, corrections: number): void {
  const players = [...client.entities.values()].filter((entity) => entity.type === "Player");
  players.sort((a, b) => b.fields.kills - a.fields.kills || a.owner.localeCompare(b.owner));
  show("scores", players.map(({ owner, fields }) => `${owner}: ${fields.kills}`).join("\n"));
  show("place", me ? `${me.x.toFixed(1)}, ${me.y.toFixed(1)}` : "");
  show("corrections", `${corrections} corrections`);

  if (!me || !client.connected) show("banner", "Connecting…");
  else show("banner", me.fields.health === 0 ? "The wolves got you. Back to camp…" : "");
}

export function show(id: string, text: string): void {
  const element = document.getElementById(id);
  if (element && element.textContent !== text) element.textContent = text;
}
