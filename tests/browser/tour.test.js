// Every view, in both themes and at two widths, with no console error and no serious finding of axe.
import assert from "node:assert/strict";
import { test } from "node:test";
import { checkAccessibility, openDashboard, startSamples } from "../support/browser.js";
import { onCleanup } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { Server } from "../support/server.js";
import { inEachLook, tour } from "../support/tour.js";

test("every view is accessible in both themes and at two widths", async (t) => {
  const browser = await launchBrowser();
  onCleanup(t, () => browser.close());
  const server = await Server.start(t);
  const page = await openDashboard(server, browser);
  const seen = new Set();
  await tour(page, await startSamples(server), async () => {
    seen.add(await page.locator("[aria-current=page]").textContent());
    await inEachLook(page, ["dark-narrow", "light-wide"], () => checkAccessibility(page));
  });
  assert.deepEqual([...seen], await page.getByRole("navigation").getByRole("link").allTextContents());
});
