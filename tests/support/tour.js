// A walk through every view of the dashboard, over the sample processes.
import { button, goTo, NARROW, WIDE } from "./browser.js";

const tab = (page, name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).click();

/** Calls `look` with the name of each stop, once that has something to show. */
export async function tour(page, { shop, jit }, look) {
  await tab(page, "Processes");
  await page.getByRole("row", { name: /^shop/ }).locator(".rate", { hasText: /[1-9]/ }).waitFor();
  await look("processes");

  await page.getByRole("link", { name: "shop", exact: true }).click();
  const slowest = button(page, /^Open the slowest fulfil_order: \d{3} ms/);
  await slowest.waitFor();
  await look("events");
  await slowest.click();
  const detail = page.getByRole("complementary", { name: "Event", exact: true });
  await button(detail, /gateway_reconnecting/).waitFor();
  await look("event");
  await detail.getByRole("link", { name: "Show it on the timeline" }).click();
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
  await page.getByText("Sampling").waitFor({ state: "detached" });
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
