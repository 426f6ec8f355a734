// A walk through every view of the dashboard, over the sample processes.
import { button, goTo, NARROW, WIDE } from "./browser.js";

const tab = (page, name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).click();

/** The shop's spikes last 250 ms or more. */
const slowOrder = (page) => button(page, /^Open the slowest fulfil_order: ((2[5-9]\d|[3-9]\d\d|1,000) ms|[\d.]+ s)$/);

/**
 * Filters the live events so that one of the shop's spikes is the slowest span. A stall of the machine can make a longer
 * one, with no event to say why. Returns the button that opens the spike.
 */
export async function isolateSpike(page) {
  await button(page, "gateway_reconnecting").click();
  const fields = await page.getByRole("grid").getByText("backoff_ms=").first().textContent();
  const filter = page.getByRole("combobox", { name: "Filter" });
  await filter.fill(`!(duration > 200ms) || order == ${fields.match(/order=(\d+)/)[1]}`);
  await filter.press("Enter");
  await slowOrder(page).waitFor();
  return slowOrder(page);
}

/** Calls `look` with the name of each stop, once that has something to show. */
export async function tour(page, { shop, jit }, look) {
  await tab(page, "Processes");
  await page.getByRole("row", { name: /^shop/ }).locator(".rate", { hasText: /[1-9]/ }).waitFor();
  await look("processes");

  await page.getByRole("link", { name: "shop", exact: true }).click();
  await slowOrder(page).waitFor();
  await look("events");
  await (await isolateSpike(page)).click();
  const detail = page.getByRole("complementary", { name: "Event", exact: true });
  await detail.waitFor();
  const filter = page.getByRole("combobox", { name: "Filter" });
  await filter.clear();
  await filter.blur();
  await button(detail, /gateway_reconnecting/).waitFor();
  await look("event");
  await detail.getByRole("link", { name: "Show it on the timeline" }).click();
  await page.getByRole("application", { name: "Timeline" }).waitFor();
  await button(detail, /gateway_reconnecting/).waitFor();
  await page.locator(".loading").waitFor({ state: "detached" });
  await look("timeline");

  await goTo(page, `code?process=${jit.id}`);
  await page.getByRole("application", { name: "Code map" }).waitFor();
  await look("code");

  await tab(page, "Profile");
  await page.getByRole("combobox", { name: "For", exact: true }).selectOption("1s");
  await button(page, "Take a profile").click();
  await page.getByRole("application", { name: "Flame graph" }).waitFor();
  await page.getByText("Sampling for 1s").waitFor({ state: "detached" });
  await look("profile");

  await tab(page, "PGO");
  await page.getByRole("region", { name: "Method", exact: true }).waitFor();
  await look("pgo");

  await goTo(page, `sessions?new=session`);
  await page.getByRole("checkbox", { name: "Acme-Shop" }).check();
  await look("sessions");
  await goTo(page, `sessions?new=trigger&process=${shop.id}`);
  await page.getByRole("form", { name: "New trigger" }).waitFor();
  await look("triggers");

  await tab(page, "API");
  await page.getByRole("link", { name: /POST \/v1\/sessions Start/ }).click();
  await page.getByText("when_full").first().waitFor();
  await look("api");
}

const SIZES = { narrow: NARROW, wide: WIDE };

/** Calls `visit` with the page in each of `looks`, such as "dark-narrow". The last should be a wide one. */
export async function inEachLook(page, looks, visit) {
  for (const look of looks) {
    const [colorScheme, width] = look.split("-");
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(SIZES[width]);
    await page.locator(`[data-theme=${colorScheme}]`).waitFor();
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
    await visit(look);
  }
}
