import { Camera } from "../shared/canvas.js";
import { byId, setText } from "../shared/dom.js";
import { count, duration } from "../shared/format.js";
import { showEntity, showGroup, showViewer } from "./chosen.js";
import { showCluster } from "./cluster.js";
import { handleGestures } from "./gestures.js";
import { History } from "./history.js";
import { type Colouring, Plan } from "./plan.js";
import { type Choice, fetchReport, type Report } from "./report.js";
import { WatchPanel } from "./watch.js";

const pauseMs = 400;
const parts = ["map", "viewer", "entity", "group"] as const;

const camera = new Camera(byId("plan"));
const colouring = byId<HTMLSelectElement>("colour");
const past = new History();
const watch = new WatchPanel();
let choice: Choice = { map: "", viewer: "", entity: "", group: "" };
let plan: Plan | undefined;
/** The camera fits itself until somebody moves it. */
let fitting = true;
/** Where the chosen entity or viewer last was. The map goes with it when that changes. */
let lastLead = "";
let wake = () => {};

/** The choice lives in the address, so that a link shows a colleague the same thing. */
function choose(change: Partial<Choice>): void {
  choice = { ...choice, ...change };
  for (const part of ["viewer", "entity"] as const) {
    if (part in change) byId<HTMLInputElement>(part).value = choice[part];
  }
  if ("map" in change || "viewer" in change) fitting = true;
  const chosen = Object.entries(choice).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  wake();
}

function chooseFromAddress(): void {
  const given = new URLSearchParams(location.hash.slice(1));
  choose(Object.fromEntries(parts.map((part) => [part, given.get(part) ?? ""])));
}

function draw(): void {
  if (!plan) return;
  camera.begin();
  if (fitting) plan.fit();
  plan.draw(colouring.value as Colouring, choice);
  const { side, groups, maps, map } = plan.report;
  const all = maps.find(({ name }) => name === map)?.groups ?? 0;
  const key = [
    `Each square is a group of ${side} m, with its entities, tick time and ↗ hand-overs a second.`,
    colouring.value === "load" ? `The brightest takes ${duration(plan.hottestNs)}.` : "",
    all > groups.length ? `These are the fullest ${count(groups.length)} of ${count(all)}.` : "",
  ];
  setText(byId("key"), key.join(" "));
}

function show(report: Report): void {
  past.add(report);
  plan = new Plan(camera, report, past);
  draw();
  showCluster(report, past, choose);
  showViewer(report, choice, choose);
  showEntity(report, choice, choose);
  showGroup(report, choice, past, choose);

  choice.map = report.map;
  // A name holds on one map alone, and an id anywhere.
  if (report.entity) choice.entity = report.entity.id;
  if (report.entity || !choice.entity) watch.choose(choice.entity);
  const leadsTo = report.entity?.map ?? report.sight?.views[0]?.map;
  const lead = `${choice.entity} ${choice.viewer} ${leadsTo}`;
  if (leadsTo && lead !== lastLead && leadsTo !== report.map) choose({ map: leadsTo, group: "" });
  if (leadsTo) lastLead = lead;
}

/** Asks one question at a time, and none while the tab is hidden, so the gateways' meters stop. */
async function poll(): Promise<never> {
  const trouble = byId("trouble");
  for (;;) {
    const asked = choice;
    try {
      const report = document.hidden ? undefined : await fetchReport(asked);
      if (report && asked === choice) show(report);
      trouble.hidden = true;
    } catch (failure) {
      setText(trouble, `Out of date: ${failure instanceof Error ? failure.message : failure}`);
      trouble.hidden = false;
    }
    if (asked !== choice) continue;
    await new Promise<void>((resolve) => {
      wake = resolve;
      setTimeout(resolve, pauseMs);
    });
  }
}

for (const part of ["map", "viewer", "entity"] as const) {
  const field = byId<HTMLInputElement | HTMLSelectElement>(part);
  field.addEventListener("change", () => choose({ [part]: field.value.trim() }));
}
colouring.addEventListener("change", draw);
byId("fit").addEventListener("click", () => {
  fitting = true;
  draw();
});
handleGestures(camera, {
  moved: () => {
    fitting = false;
    draw();
  },
  picked: (point) => plan && choose(plan.pick(point)),
});
addEventListener("resize", draw);
addEventListener("hashchange", chooseFromAddress);
chooseFromAddress();
void poll();
