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
const cavern: Colours = {
  beyond: "#0d0a1c",
  rim: ["#161130", "#211a42", "#443769"],
  ground: "#2b2350",
  patches: ["#382c6555", "#1f1a4055", "#2c3a6a33"],
  path: "#3d3468",
  specks: ["#8ff0e0", "#c9a2ff", "#54478a", "#54478a", "#483c7c"],
  clumps: ["#1a1538", "#473a80", "#6f5bb8"],
};

type Colours = typeof meadow;
type Random = () => number;

interface Place {
  readonly x: number;
  readonly y: number;
}

/** Where scenery may stand. */
interface Land {
  /** In square metres, and from the middle to the edge in metres. */
  readonly area: number;
  readonly reach: number;
  /** A random place that is some metres or more from any shore. */
  somewhere(inland: number): Place;
  /** The places at which to paint something of a radius. What lies on a picture's edge goes on at the opposite edge. */
  copies(at: Place, radius: number): Place[];
}

let painted: { map: string; period: number; pixelsPerMetre: number; picture: HTMLCanvasElement } | undefined;

/** Scenery never changes, so each tab paints the same from one seed and none of it is replicated. */
export function drawTerrain(camera: Camera, map: string, period: number): void {
  const { pen } = camera;
  const colours = map === "cavern" ? cavern : meadow;
  const reach = period > 0 ? period / 2 : shoreOf(map) + surf;
  const pixelsPerMetre = Math.min(mostPixelsPerMetre, camera.scale * Math.ceil(devicePixelRatio));
  if (painted?.map !== map || painted.period !== period || painted.pixelsPerMetre !== pixelsPerMetre) {
    const picture = document.createElement("canvas");
    picture.width = picture.height = 2 * reach * pixelsPerMetre;
    const brush = penOf(picture);
    brush.scale(pixelsPerMetre, pixelsPerMetre);
    brush.translate(reach, reach);
    const random = seeded(shoreOf(map));
    const land =
      period > 0 ? paintPlain(brush, period, colours, random) : paintIsland(brush, shoreOf(map), colours, random);
    paintScenery(brush, land, colours, random);
    painted = { map, period, pixelsPerMetre, picture };
  }
  // Where a device's pixels are not whole, the colour beneath shows between two copies.
  pen.fillStyle = period > 0 ? colours.ground : colours.beyond;
  pen.fillRect(0, 0, camera.width, camera.height);
  for (const { x, y } of copiesInSight(camera, { x: 0, y: 0 }, reach, period)) {
    // On whole pixels this is a plain copy, which a browser with no GPU can afford.
    const [left, top, side] = camera.rect(x - reach, y - reach, 2 * reach, 2 * reach);
    pen.drawImage(painted.picture, Math.round(left), Math.round(top), side, side);
  }
}

/** The images of a place that are on the screen, or within some metres of it. A period of 0 gives the place itself. */
export function copiesInSight(camera: Camera, at: Place, within: number, period: number): Place[] {
  const half = (pixels: number) => pixels / camera.scale / 2 + within;
  return period > 0 ? copiesNear(at, camera, half(camera.width), half(camera.height), period) : [at];
}

function copiesNear(at: Place, centre: Place, halfWidth: number, halfHeight: number, period: number): Place[] {
  const first = (metres: number, from: number) => metres + period * Math.ceil((from - metres) / period);
  const copies: Place[] = [];
  for (let x = first(at.x, centre.x - halfWidth); x < centre.x + halfWidth; x += period) {
    for (let y = first(at.y, centre.y - halfHeight); y < centre.y + halfHeight; y += period) copies.push({ x, y });
  }
  return copies;
}

function seeded(first: number): Random {
  let seed = first;
  return () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
}

function paintIsland(pen: Pen, shore: number, colours: Colours, random: Random): Land {
  [...colours.rim, colours.ground].forEach((colour, i) => {
    pen.beginPath();
    for (let angle = 0; angle < 2 * Math.PI; angle += 0.02) {
      const radius = shore + 10 - 3 * i + Math.sin(9 * angle + i / 2) + 0.6 * Math.sin(23 * angle + i);
      pen.lineTo(radius * Math.cos(angle), radius * Math.sin(angle));
    }
    pen.fillStyle = colour;
    pen.fill();
  });
  return {
    area: Math.PI * shore ** 2,
    reach: shore,
    somewhere(inland) {
      const angle = 2 * Math.PI * random();
      const distance = (shore - inland) * Math.sqrt(random());
      return { x: distance * Math.cos(angle), y: distance * Math.sin(angle) };
    },
    copies: (at) => [at],
  };
}

function paintPlain(pen: Pen, period: number, colours: Colours, random: Random): Land {
  const reach = period / 2;
  pen.fillStyle = colours.ground;
  pen.fillRect(-reach, -reach, period, period);
  return {
    area: period ** 2,
    reach,
    somewhere: () => ({ x: period * random() - reach, y: period * random() - reach }),
    copies: (at, radius) => copiesNear(at, { x: 0, y: 0 }, reach + radius, reach + radius, period),
  };
}

function paintScenery(pen: Pen, land: Land, colours: Colours, random: Random): void {
  const { area, reach } = land;
  const pick = (from: string[]) => from[Math.floor(random() * from.length)] ?? "";

  // Soft patches need only a pixel to the metre. Stretching blurs a picture's rim, so that lies beyond the land.
  const rim = reach + 2;
  const patches = penOf(Object.assign(document.createElement("canvas"), { width: 2 * rim, height: 2 * rim }));
  for (let i = 0; i < area / 75; i++) {
    const [radius, colour] = [5 + 12 * random(), pick(colours.patches)];
    for (const { x, y } of land.copies(land.somewhere(radius), radius + 2))
      glow(patches, rim + x, rim + y, radius, colour);
  }
  pen.drawImage(patches.canvas, -rim, -rim);

  const roads = [30, 66].filter((radius) => radius < reach);
  for (const radius of roads) ring(pen, 0, 0, radius, colours.path, 2.6);
  disc(pen, 0, 0, 9, colours.path);
  pen.fillRect(-1.3, -reach, 2.6, 2 * reach);
  pen.fillRect(-reach, -1.3, 2 * reach, 2.6);
  const offRoad = ({ x, y }: Place, by: number) =>
    Math.min(Math.abs(x), Math.abs(y), Math.hypot(x, y) - 8, ...roads.map((r) => Math.abs(Math.hypot(x, y) - r))) > by;

  pen.globalAlpha = 0.55;
  for (let i = 0; i < area / 8; i++) {
    const [at, radius, colour] = [land.somewhere(1), 0.07 + 0.08 * random(), pick(colours.specks)];
    if (offRoad(at, 1.6)) for (const { x, y } of land.copies(at, radius)) disc(pen, x, y, radius, colour);
  }
  pen.globalAlpha = 1;
  // The woods' waves go a whole number of times into a period, so that woods carry on over a picture's edge.
  const wave = Math.PI / reach;
  for (let i = 0; i < area / 28; i++) {
    const [at, size] = [land.somewhere(3), 1.3 + random()];
    const out = Math.hypot(at.x, at.y);
    const wooded = Math.sin(3 * wave * at.x + 2) * Math.cos(4 * wave * at.y - 1) + Math.min(0.8, out / reach) > 0.72;
    if (!wooded || out < 36 || !offRoad(at, 4.5)) continue;
    for (const { x, y } of land.copies(at, 2 * size)) paintClump(pen, x, y, size, colours.clumps);
  }
}

/** A tree, or in the cavern a boulder: its shadow, its body and its lit side. */
function paintClump(pen: Pen, x: number, y: number, size: number, shades: string[]): void {
  shades.forEach((shade, layer) => {
    const shift = (1 - layer) * 0.24 * size;
    const radius = layer < 2 ? size : 0.6 * size;
    pen.beginPath();
    for (let lobe = 0; lobe < 6; lobe++) {
      const angle = 100 * size + (lobe * Math.PI) / 3;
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
