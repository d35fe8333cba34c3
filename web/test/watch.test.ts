import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Dev, enterAs, holding, openBrowser } from "./rig.js";

const browser = await openBrowser();
after(() => browser.close());

test("the inspector's watch, behind its token, names causes across a hand-over and keeps HTML as text", async (t) => {
  const adminToken = "open sesame, in thirty-two bytes or more";
  const dev = await Dev.start("--bots", "0", "--shards", "2", "--admin-token", adminToken);
  t.after(() => dev.stop());
  assert.equal((await fetch(`${dev.admin}watch?entity=anyone`)).status, 401);
  const ada = await enterAs(await browser.open(dev.demo), "Ada");
  const inspector = await browser.open(dev.admin, { httpCredentials: { username: "", password: adminToken } });
  const line = (text: string | RegExp) => inspector.locator("#watch-lines li", { hasText: text }).first().waitFor();
  assert.equal(await inspector.isDisabled("#watch"), true);

  await inspector.locator("#sight tr", { hasText: "guest-" }).click();
  await inspector.locator("#sight tr", { hasText: /Active groups27/ }).waitFor();
  const id = await inspector.evaluate(async () => {
    const report = await (await fetch(`inspect?${location.hash.slice(1)}`)).json();
    return report.sight.dots.find((dot: { type: string }) => dot.type === "Player").id as string;
  });
  await inspector.fill("#entity", id);
  await inspector.press("#entity", "Enter");
  await inspector.click("#watch");
  await line(/state .*"label":"Ada"/);

  await holding(ada, "ArrowLeft", () => line(/hand-over "meadow:\S+" -> "meadow:\S+" \(user guest-/));
  await ada.fill("#line", "<img id=planted src=x>");
  await ada.press("#line", "Enter");
  await line(/call \w+ .*img id=planted.* \(user guest-/);
  assert.equal(await inspector.locator("#planted").count(), 0);

  assert.notEqual(await inspector.locator("#watch-lines li[data-kind=move]:visible").count(), 0);
  await inspector.uncheck("#watch-moves");
  assert.equal(await inspector.locator("#watch-lines li[data-kind=move]:visible").count(), 0);
  assert.deepEqual(browser.takeComplaints(), []);
});
