import { levelColours, levels } from "../shared/canvas.js";
import { byId, setText } from "../shared/dom.js";
import { count, duration } from "../shared/format.js";
import type { History } from "./history.js";
import { pendingColour } from "./plan.js";
import {
  activeCells,
  type Choice,
  type Choose,
  type EntityDetail,
  nameOf,
  pendingCells,
  type Report,
} from "./report.js";
import { fill, type Row } from "./table.js";

const usersShown = 5;

export function showViewer({ sight, users }: Report, { viewer }: Choice, choose: Choose): void {
  const note = byId("viewer-note");
  if (!sight) {
    const lack = viewer ? "No such user is connected." : "Choose a user to see what they see.";
    setText(note, users.length > 0 ? lack : "Nobody is connected.");
    fill("sight", users.slice(0, usersShown), (user) => ({ cells: [user, "›"], pick: () => choose({ viewer: user }) }));
    return;
  }
  const held = sight.levels[0] + sight.levels[1] + sight.levels[2];
  const cut = held > sight.dots.length ? `The map draws the first ${count(sight.dots.length)}.` : "";
  setText(note, sight.views.length > 0 ? cut : "This user has no view.");
  const tallies = [
    ...levels.map((level, i) => ({ name: `In the ${level}`, n: sight.levels[i] ?? 0, swatch: levelColours[level] })),
    { name: "Active groups", n: sight.views.flatMap(activeCells).length, swatch: "#ffffff" },
    { name: "Groups pending removal", n: sight.views.flatMap(pendingCells).length, swatch: pendingColour },
  ];
  fill("sight", tallies, ({ name, n, swatch }) => ({ cells: [name, count(n)], swatch }));
}

export function showEntity(report: Report, choice: Choice, choose: Choose): void {
  const { entity, explanation, late, gateways } = report;
  let note = "";
  if (!choice.entity) note = "Type one, or click a dot on the map.";
  else if (gateways.length === 0) note = "Entities are read through a gateway, and none is running.";
  else if (!entity)
    note = late ? "Its group has not answered yet." : "There is no such id, nor such a name on this map.";
  else if (!choice.viewer) note = "Choose a viewer to learn if they see it.";
  setText(byId("entity-note"), note);

  const verdict = byId("explanation");
  verdict.hidden = !explanation;
  if (explanation) {
    const { level, reason } = explanation;
    setText(verdict, `${choice.viewer} ${level ? `sees it in the ${level}` : "does not see it"}: ${reason}.`);
    verdict.style.setProperty("--swatch", level ? levelColours[level] : pendingColour);
  }
  fill("facts", entity ? factsOf(entity, report, choose) : [], (row) => row);
  fill("fields", entity?.fields ?? [], ({ name, value, reach }) => ({ cells: [name, JSON.stringify(value), reach] }));
}

function factsOf(entity: EntityDetail, { groups }: Report, choose: Choose): Row[] {
  const { owner = "", parent = "", group } = entity;
  const states = (["hidden", "asleep", "parked"] as const).filter((state) => entity[state]);
  const rows: Row[] = [
    { cells: ["Type", entity.type] },
    { cells: ["Name", entity.name ?? ""] },
    { cells: ["Owner", owner || "nobody"], pick: owner ? () => choose({ viewer: owner }) : undefined },
    { cells: ["Attached to", parent], pick: () => choose({ entity: parent }) },
    { cells: ["Teams", entity.teams?.join(", ") ?? ""] },
    { cells: ["State", states.join(", ")] },
    { cells: ["Position", entity.at.map((metres) => metres.toFixed(1)).join(", ")] },
    { cells: ["Group", group], pick: () => choose({ group }) },
    { cells: ["Shard", groups.find(({ key }) => key === group)?.shard ?? ""] },
    { cells: ["Hand-overs", count(entity.hand_overs)] },
  ];
  return rows.filter(({ cells }) => cells[1]);
}

export function showGroup({ groups, members }: Report, choice: Choice, history: History, choose: Choose): void {
  const group = groups.find(({ key }) => key === choice.group);
  const cut = members && group && group.entities > members.length ? `, of which ${members.length} are listed` : "";
  const about = group && `${group.key} on ${group.shard} has ${count(group.entities)} entities${cut}.`;
  setText(byId("group-note"), about ?? "Click a group on the map to list its entities.");
  // The map is flat, so this is the way to the groups above and below.
  const column = groups.filter(({ cell }) => group && cell?.[0] === group.cell?.[0] && cell?.[1] === group.cell?.[1]);
  fill("column", column, ({ key, shard, tick_time_ns }) => ({
    cells: [key, duration(tick_time_ns)],
    swatch: history.colourOf(shard),
    pick: () => choose({ group: key }),
  }));
  fill("members", members ?? [], (dot) => ({
    cells: [nameOf(dot), dot.at.map(Math.round).join(", ")],
    pick: () => choose({ entity: dot.id }),
  }));
}
