import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Page } from "playwright-core";
import { Dev, holding, openBrowser } from "./rig.js";

const browser = await openBrowser();
after(() => browser.close());

type Spot = readonly [x: number, y: number];

/** The page draws 44 m across the rig's window, with its own player in the middle. */
function pixelOf([x, y]: Spot, [cameraX, cameraY]: Spot): Spot {
  const scale = 780 / 44;
  return [Math.round(390 + (x - cameraX) * scale), Math.round(250 - (y - cameraY) * scale)];
}

const paints = { wolf: "#b9b4ad", friend: "#5fd4e8", dead: "#55605c", wall: "#5d6b78" };

/** Waits until a pixel of the canvas has a colour, or has lost it. */
async function shows(tab: Page, pixel: Spot, colour: string, wanted = true): Promise<void> {
  await tab.waitForFunction(
    ({ pixel: [x, y], colour, wanted }) => {
      const data = document.querySelector("canvas")?.getContext("2d")?.getImageData(x, y, 1, 1).data ?? [];
      const hex = [...data].slice(0, 3).map((channel) => channel.toString(16).padStart(2, "0"));
      return (`#${hex.join("")}` === colour) === wanted;
    },
    { pixel, colour, wanted },
    { polling: 50 },
  );
}

function reads(tab: Page, id: string, text: string | RegExp): Promise<void> {
  return tab.locator(`#${id}`, { hasText: text }).waitFor();
}

test("two players play the shooter", async (t) => {
  const dev = await Dev.startGame("SHOOTER", "--shards", "2", "--delay", "60ms");
  t.after(() => dev.stop());

  /** Gives a command as a back end, to set the scene. */
  async function command(op: object): Promise<{ id: string; entities: { at: number[]; fields: object }[] }> {
    const response = await fetch(`${dev.demo}v1/commands`, { method: "POST", body: JSON.stringify(op) });
    const reply = await response.json();
    assert(reply.ok, JSON.stringify(reply));
    return reply;
  }
  async function sleepingWolf(at: Spot): Promise<string> {
    // It is spawned where it smells nobody, so that it cannot run or bite before it sleeps.
    const { id } = await command({ op: "spawn", type: "Wolf", map: "forest", at: [-34, -25, 0] });
    await command({ op: "sleep", id });
    await command({ op: "teleport", id, at: [...at, 0] });
    return id;
  }

  const ada = await browser.open(`${dev.demo}#user=ada`);
  const bob = await browser.open(`${dev.demo}#user=bob`);
  await reads(ada, "scores", /ada: 0\sbob: 0/);
  await reads(bob, "scores", /ada: 0\sbob: 0/);
  // Bob stays in the middle of the camp. Ada walks to its west wall, whose face is at x = -6.5.
  const bobAt: Spot = [0, 0];
  const adaAt: Spot = [-6, 0];

  await t.test("ada walks until a wall stops her, with no correction, and bob sees her there", async () => {
    await shows(ada, pixelOf([-7, 0], bobAt), paints.wall);
    await holding(ada, "KeyA", async () => {
      await reads(ada, "place", "-6.0, 0.0");
      await shows(bob, pixelOf(adaAt, bobAt), paints.friend);
      // She is still pushing, and her own picture has stopped with the wall beside her.
      await shows(ada, pixelOf([-6.6, 0.5], adaAt), paints.wall);
    });
    const { entities } = await command({ op: "list", map: "forest", owner: "ada" });
    assert.deepEqual(entities[0]?.at, [...adaAt, 0]);
    assert.equal(await ada.textContent("#corrections"), "0 corrections");
  });

  await t.test("her rifle kills a wolf across a border, and bob sees it fall", async () => {
    const at: Spot = [4, 3];
    await sleepingWolf(at);
    await shows(ada, pixelOf(at, adaAt), paints.wolf);
    await shows(bob, pixelOf(at, bobAt), paints.wolf);
    await ada.mouse.move(...pixelOf(at, adaAt));
    await ada.mouse.down();
    await reads(bob, "scores", "ada: 1");
    await ada.mouse.up();
    await shows(bob, pixelOf(at, bobAt), paints.wolf, false);
  });

  await t.test("one bolt of her crossbow kills another", async () => {
    const at: Spot = [4, -3];
    await sleepingWolf(at);
    await shows(ada, pixelOf(at, adaAt), paints.wolf);
    await shows(bob, pixelOf(at, bobAt), paints.wolf);
    await ada.mouse.click(...pixelOf(at, adaAt), { button: "right" });
    await reads(bob, "scores", "ada: 2");
    await shows(bob, pixelOf(at, bobAt), paints.wolf, false);
  });

  await t.test("a wolf comes round the wall and kills her, and she comes back at the camp", async () => {
    const id = await sleepingWolf([-14, 0]);
    await command({ op: "wake", id });
    await Promise.all([reads(ada, "banner", "The wolves got you"), shows(bob, pixelOf(adaAt, bobAt), paints.dead)]);
    await command({ op: "destroy", id });
    await reads(ada, "place", /^0\.0, 0\.0/);
    await ada.locator("#banner").waitFor({ state: "hidden" });
  });

  assert.deepEqual(browser.takeComplaints(), []);

  await t.test("an open page plays on with a new player after the server has restarted", async (t) => {
    await dev.stop();
    const restarted = await Dev.startGame("SHOOTER", "--listen", new URL(dev.demo).host);
    t.after(() => restarted.stop());
    await reads(ada, "scores", /ada: 0\sbob: 0/);
    await holding(ada, "KeyW", () => reads(ada, "place", "0.0, 4.0"));
    const complaints = browser.takeComplaints().filter((complaint) => !complaint.startsWith("WebSocket connection"));
    assert.deepEqual(complaints, []);
  });
});
