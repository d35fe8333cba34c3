import { type Camera, circle, disc, type Pen, penOf, ring } from "../shared/canvas.js";
import { shoreOf } from "./world.js";

/** Bounds the picture of a map. At a finer scale it is stretched. */
const mostPixelsPerMetre = 12;
const surf = 14;

const meadow = {
  beyond: "#0d2740",
  rim: ["#113450", "#17485f", "#6f7658"],
  ground: "#1f4a41",
  patches: ["#2a5d4755", "#173c3a55", "#35684633"],
  path: "#49624f",
  specks: ["#f5e9b8", "#e8a7c0", "#5c9466", "#5c9466", "#4b8560"],
  clumps: ["#0f302f", "#1a4d3c", "#2b6a47"],
};
const cavern: typeof meadow = {
  beyond: "#0d0a1c",
  rim: ["#161130", "#211a42", "#443769"],
  ground: "#2b2350",
  patches: ["#382c6555", "#1f1a4055", "#2c3a6a33"],
  path: "#3d3468",
  specks: ["#8ff0e0", "#c9a2ff", "#54478a", "#54478a", "#483c7c"],
  clumps: ["#1a1538", "#473a80", "#6f5bb8"],
};

let painted: { map: string; pixelsPerMetre: number; picture: HTMLCanvasElement } | undefined;

/** Scenery never changes, so each tab paints the same from one seed and none of it is replicated. */
export function drawTerrain(camera: Camera, map: string): void {
  const { pen } = camera;
  const colours = map === "cavern" ? cavern : meadow;
  const reach = shoreOf(map) + surf;
  const pixelsPerMetre = Math.min(mostPixelsPerMetre, camera.scale * Math.ceil(devicePixelRatio));
  if (painted?.map !== map || painted.pixelsPerMetre !== pixelsPerMetre) {
    const picture = document.createElement("canvas");
    picture.width = picture.height = 2 * reach * pixelsPerMetre;
    const brush = penOf(picture);
    brush.scale(pixelsPerMetre, pixelsPerMetre);
    brush.translate(reach, reach);
    paint(brush, shoreOf(map), colours);
    painted = { map, pixelsPerMetre, picture };
  }
  pen.fillStyle = colours.beyond;
  pen.fillRect(0, 0, camera.width, camera.height);
  // On whole pixels this is a plain copy, which a browser with no GPU can afford.
  const [left, top, side] = camera.rect(-reach, -reach, 2 * reach, 2 * reach);
  pen.drawImage(painted.picture, Math.round(left), Math.round(top), side, side);
}

function paint(pen: Pen, shore: number, colours: typeof meadow): void {
  let seed = shore;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const somewhere = (radius: number): [number, number] => {
    const angle = 2 * Math.PI * random();
    const distance = radius * Math.sqrt(random());
    return [distance * Math.cos(angle), distance * Math.sin(angle)];
  };
  const pick = (from: string[]) => from[Math.floor(random() * from.length)] ?? "";

  [...colours.rim, colours.ground].forEach((colour, i) => {
    pen.beginPath();
    for (let angle = 0; angle < 2 * Math.PI; angle += 0.02) {
      const radius = shore + 10 - 3 * i + Math.sin(9 * angle + i / 2) + 0.6 * Math.sin(23 * angle + i);
      pen.lineTo(radius * Math.cos(angle), radius * Math.sin(angle));
    }
    pen.fillStyle = colour;
    pen.fill();
  });
  // Soft patches need only a pixel to the metre.
  const patches = penOf(Object.assign(document.createElement("canvas"), { width: 2 * shore, height: 2 * shore }));
  for (let i = 0; i < shore ** 2 / 24; i++) {
    const radius = 5 + 12 * random();
    const [x, y] = somewhere(shore - radius);
    glow(patches, shore + x, shore + y, radius, pick(colours.patches));
  }
  pen.drawImage(patches.canvas, -shore, -shore);

  const roads = [30, 66].filter((radius) => radius < shore);
  for (const radius of roads) ring(pen, 0, 0, radius, colours.path, 2.6);
  disc(pen, 0, 0, 9, colours.path);
  pen.fillRect(-1.3, -shore, 2.6, 2 * shore);
  pen.fillRect(-shore, -1.3, 2 * shore, 2.6);
  const offRoad = (x: number, y: number, by: number) =>
    Math.min(Math.abs(x), Math.abs(y), Math.hypot(x, y) - 8, ...roads.map((r) => Math.abs(Math.hypot(x, y) - r))) > by;

  pen.globalAlpha = 0.55;
  for (let i = 0; i < shore ** 2 / 2.5; i++) {
    const [x, y] = somewhere(shore - 1);
    if (offRoad(x, y, 1.6)) disc(pen, x, y, 0.07 + 0.08 * random(), pick(colours.specks));
  }
  pen.globalAlpha = 1;
  for (let i = 0; i < shore ** 2 / 9; i++) {
    const [x, y] = somewhere(shore - 3);
    const wooded = Math.sin(x / 11 + 2) * Math.cos(y / 9 - 1) + Math.hypot(x, y) / shore > 0.72;
    if (wooded && Math.hypot(x, y) > 36 && offRoad(x, y, 4.5)) paintClump(pen, x, y, 1.3 + random(), colours.clumps);
  }
}

/** A tree, or in the cavern a boulder: its shadow, its body and its lit side. */
function paintClump(pen: Pen, x: number, y: number, size: number, shades: string[]): void {
  shades.forEach((shade, layer) => {
    const shift = (1 - layer) * 0.24 * size;
    const radius = layer < 2 ? size : 0.6 * size;
    pen.beginPath();
    for (let lobe = 0; lobe < 6; lobe++) {
      const angle = x + (lobe * Math.PI) / 3;
      const [dx, dy] = [0.5 * radius * Math.cos(angle), 0.5 * radius * Math.sin(angle)];
      circle(pen, x + shift + dx, y + shift + dy, 0.56 * radius);
    }
    pen.fillStyle = shade;
    pen.fill();
  });
}

/** A soft patch of a colour that is written as #rrggbbaa. */
export function glow(pen: Pen, x: number, y: number, radius: number, colour: string): void {
  const gradient = pen.createRadialGradient(x, y, 0, x, y, radius);
  gradient.addColorStop(0, colour);
  gradient.addColorStop(1, `${colour.slice(0, 7)}00`);
  disc(pen, x, y, radius, gradient);
}
