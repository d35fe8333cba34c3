// What GET /inspect answers. The Go types in internal/host/inspector and internal/gateway/inspect say what each member means.

import type { Level, Point } from "@ambit-net/client";

export interface Choice {
  map: string;
  viewer: string;
  entity: string;
  group: string;
}

export type Choose = (change: Partial<Choice>) => void;

export interface Total {
  name: string;
  groups: number;
  entities: number;
  tick_time_ns: number;
}

export interface Group {
  key: string;
  shard: string;
  cell: Point | null;
  tier: number;
  entities: number;
  hand_overs: number;
  tick_time_ns: number;
}

export interface Dot {
  id: string;
  type: string;
  name?: string;
  owner?: string;
  map: string;
  at: Point;
  level?: Level;
}

export interface EntityDetail extends Dot {
  group: string;
  parent?: string;
  hidden: boolean;
  asleep: boolean;
  parked: boolean;
  teams?: string[];
  hand_overs: number;
  fields: { name: string; reach: string; value: unknown }[];
}

/** The lowest and the highest cell. */
export type Box = [Point, Point];

export interface Vantage {
  map: string;
  at: Point;
  active: Box | null;
  leaving: Box[];
}

export interface Report {
  world: string;
  tick_rate: number;
  shards: Total[];
  maps: Total[];
  map: string;
  side: number;
  /** The period of each axis, or 0 if the axis does not loop. */
  loop: Point;
  groups: Group[];
  gateways: { name: string; clients: number }[];
  users: string[];
  traffic: { total: number; shares: { type: string; field: string; rate: number }[] };
  sight: { views: Vantage[]; levels: [number, number, number]; dots: Dot[] } | null;
  explanation: { seen: boolean; level?: Level; reason: string } | null;
  entity: EntityDetail | null;
  members: Dot[] | null;
  late: boolean;
}

export async function fetchReport(choice: Choice): Promise<Report> {
  // Built from the origin, since a page that was opened with a password in its URL may not fetch relative to that.
  const url = new URL(`inspect?${new URLSearchParams({ ...choice })}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function nameOf({ type, name, owner, id }: Dot): string {
  return `${type} ${name ?? owner ?? id.slice(-6)}`;
}

function cellsOf([low, high]: Box): Point[] {
  const cells: Point[] = [];
  for (let x = low[0]; x <= high[0]; x++) {
    for (let y = low[1]; y <= high[1]; y++) for (let z = low[2]; z <= high[2]; z++) cells.push([x, y, z]);
  }
  return cells;
}

export function activeCells({ active }: Vantage): Point[] {
  return active ? cellsOf(active) : [];
}

/** The cells that a view has left, and still sees until the removal delay is over. */
export function pendingCells(view: Vantage): Point[] {
  const pending = new Map(view.leaving.flatMap(cellsOf).map((cell) => [String(cell), cell]));
  for (const cell of activeCells(view)) pending.delete(String(cell));
  return [...pending.values()];
}
