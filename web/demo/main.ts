import { Client, Manager } from "@ambit-net/client";
import { Camera } from "../shared/canvas.js";
import { byId } from "../shared/dom.js";
import type { World } from "./ambit.gen.js";
import { Avatar } from "./avatar.js";
import { Chat } from "./chat.js";
import { Figures } from "./figures.js";
import { notify, notifyFailure, showCompany, summonOnClick } from "./panels.js";
import { Scene } from "./scene.js";
import { Steering } from "./steering.js";

const names = ["Otter", "Heron", "Badger", "Marten", "Finch", "Lynx", "Hare", "Plover", "Stoat", "Newt", "Kestrel"];
const name = byId<HTMLInputElement>("name");
name.value = names[Math.floor(Math.random() * names.length)] ?? "";

const figures = new Figures();
const game = new Client<World>(new URL("ws", location.href).href.replace(/^http/, "ws"), {
  user: `guest-${Math.random().toString(36).slice(2, 7)}`,
  WebSocket: figures.countingSocket(),
  WebTransport: figures.countingSession(),
});
const smoothing = new Manager(game);
smoothing.interpolate("Bot", "Player");

const camera = new Camera(byId("world"));
const avatar = new Avatar(game, new Steering(camera), () => name.value);
const chat = new Chat(game, avatar);
const scene = new Scene(game, camera, smoothing, avatar, chat);
figures.watch(game);
summonOnClick(game);

game.listen({
  ready: () => notify(""),
  resumed: () => notify(""),
  stalled: (stalled) =>
    notify(stalled ? "The server is out of touch. The world stays as you last saw it." : "", Infinity),
  disconnected: ({ message, retrying }) =>
    notify(retrying ? "Reconnecting. The world stays as you last saw it." : `Disconnected: ${message}`, Infinity),
});
name.addEventListener("input", () => avatar.rename());
addEventListener("pagehide", () => avatar.leave());
setInterval(() => showCompany(game, avatar), 200);

let lastMs = performance.now();
function frame(nowMs: number): void {
  const seconds = Math.max(0, Math.min(0.25, (nowMs - lastMs) / 1000));
  lastMs = nowMs;
  avatar.walk(seconds);
  smoothing.frame(nowMs);
  scene.draw(nowMs, seconds);
  requestAnimationFrame(frame);
}
// Painting the terrain can take a slow device longer than a gateway waits for a login.
game.connect().then(() => requestAnimationFrame(frame), notifyFailure);
