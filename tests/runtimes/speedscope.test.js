// Profiles as the real speedscope reads them, in Chromium.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { onCleanup, PATIENCE_MS, SOURCE } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { sampling, setUp, timeIn } from "../support/profiles.js";

test("speedscope opens each of the three formats, and finds the same share of time in a function", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server);
  await host.ask("red", 300);
  await host.ask("blue", 100);
  await server.post(`${session}/stop`);
  const profile = await server.get(`${session}/profile?format=json`);
  const expected = (100 * timeIn(profile, "call_red")) / profile.weight_ns;

  const address = pathToFileURL(join(SOURCE, "node_modules/speedscope/dist/release/index.html")).href;
  const browser = await launchBrowser();
  onCleanup(t, () => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  for (const format of ["speedscope", "folded", "pprof"]) {
    const { bytes, headers } = await server.request("GET", `${session}/profile?format=${format}&threads=false`);
    const name = headers["content-disposition"].match(/"(.*)"/)[1];
    await page.goto(address);
    await page.locator("input[type=file]").setInputFiles({ name, mimeType: headers["content-type"], buffer: bytes });
    await page.getByText("Sandwich").click();
    const row = await page.locator("tr", { hasText: "call_red" }).innerText();
    assert.ok(Math.abs(row.match(/\(([\d.]+)%\)/)[1] - expected) < 2, `${format}: ${row}, not ${expected}%`);
  }
});
