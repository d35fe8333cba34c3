import { Client, type Entity, Manager } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";
import { Controls } from "./controls.js";
import { Effects } from "./effects.js";
import { show, showHud } from "./hud.js";
import { Scene } from "./scene.js";
import { walking } from "./walking.js";
import { Walls } from "./walls.js";
import { Weapons } from "./weapons.js";

// `dev` believes any name. A real gateway wants a token: put #token=... in the address.
const settings = new URLSearchParams(location.hash.slice(1));
const token = settings.get("token");
const user = settings.get("user") ?? `hunter-${Math.floor(Math.random() * 10_000)}`;
const client = new Client<World>(`${location.origin.replace("http", "ws")}/ws`, token ? { token } : { user });

const controls = new Controls();
const walls = new Walls(client);
const effects = new Effects();

// The player is predicted, so it answers the keys at once. All else is drawn a little in the past, between two states.
const manager = new Manager(client);
const players = manager.register(walking(walls), () => controls.stick());
manager.interpolate("Wolf", "Bolt");

const weapons = new Weapons(client, manager, walls, effects);
const scene = new Scene(document.getElementById("forest") as HTMLCanvasElement, client, manager, walls, effects);

// A server that restarts with no stored world gives the user a new player, so each welcome is followed anew.
function followPlayer(): void {
  client.view({ follow: client.session?.ownedByType.Player?.[0] }).catch(console.error);
}
client.listen({ ready: followPlayer, resumed: followPlayer });

function myPlayer(): Entity<World, "Player"> | undefined {
  const entity = client.entity(client.session?.ownedByType.Player?.[0] ?? "");
  return entity?.type === "Player" ? entity : undefined;
}

let frameRequest = requestAnimationFrame(function frame(nowMs) {
  frameRequest = requestAnimationFrame(frame);
  manager.frame(nowMs);
  const me = myPlayer();
  showHud(client, me, players.corrections);
  if (!me) return;
  weapons.fire(me, controls.angle, controls.takeTriggers(), nowMs);
  scene.draw(me, controls.angle, nowMs);
});

function end(cause: Error): void {
  cancelAnimationFrame(frameRequest);
  show("banner", `${cause.message}. Reload to play again.`);
}
client
  .connect()
  .then(() => client.done)
  .then(end, end);
