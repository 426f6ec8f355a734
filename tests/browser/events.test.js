// The dashboard's table of events, its charts and its timeline.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Actor } from "../support/actor.js";
import { button, goTo, openDashboard, parametersOf, startSamples, waitForColour } from "../support/browser.js";
import { waitFor } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";
import { isolateSpike } from "../support/tour.js";

const browser = await launchBrowser();
after(() => browser.close());

const idOf = (session) => session.split("/").at(-1);
const detailOf = (page) => page.getByRole("complementary", { name: "Event", exact: true });
// In one step, since rows are reused as the table scrolls.
const numbersShown = (page) =>
  page.getByRole("grid").evaluate((table) => [...table.innerHTML.matchAll(/number=(\d+)/g)].map(([, n]) => Number(n)));

async function openLive(t, options) {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const page = await openDashboard(server, browser, "events", options);
  await page.getByText("Waiting for events").waitFor();
  return { server, actor, page };
}

test("a flood shows as a sample and is counted in full; paused, the table goes back through every event", async (t) => {
  const { actor, page } = await openLive(t);
  await actor.do("emit", 0, 1);
  await page.getByText("number=0").waitFor();
  await actor.do("emit", 0, 49_999, 1);
  await page.getByText("number=49999").waitFor();
  await page.getByRole("row", { name: "numbered Test-Events 50K" }).waitFor();
  assert.ok((await page.getByRole("grid").getByRole("row").count()) < 60, "only the rows in view exist");

  // Until the page has dropped its sample, a request from before the pause may still bring a new event.
  const rowCount = async () => Number(await page.getByRole("grid").getAttribute("aria-rowcount"));
  const withSample = await rowCount();
  await button(page, "Pause").click();
  await waitFor("the sample to be dropped", async () => (await rowCount()) < withSample);
  await actor.do("emit", 0, 1, 777_777);
  const scroller = page.locator(".events");
  await waitFor("a thousand rows to have been scrolled past", async () => {
    await scroller.evaluate((table) => table.scrollBy(0, 3000));
    const numbers = await numbersShown(page);
    assert.deepEqual(
      numbers,
      numbers.map((_, row) => numbers[0] - row),
    );
    return numbers[0] < 49_000;
  });
  assert.equal(await page.getByText("too fast").count(), 0);
  await button(page, "Follow").click();
  await page.getByText("number=777777").waitFor();

  await waitFor("the page to say that it samples", async () => {
    await actor.do("emit", 0, 1000);
    return page.getByText("Showing a sample").isVisible();
  });
});

test("a filter is completed from the schemas, and a bad one is marked where it is wrong", async (t) => {
  const { actor, page } = await openLive(t, { expected: /status of 400/ });
  await actor.do("emit", 0, 10);
  await page.getByText("number=9").waitFor();
  const field = page.getByRole("combobox", { name: "Filter" });
  await field.pressSequentially("num");
  await page.getByRole("option", { name: "number u64 in numbered" }).waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Tab");
  await field.pressSequentially("> > 7");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").locator("mark").waitFor();
  assert.equal(await page.locator(".pointer").evaluate((text) => text.firstChild.textContent), "number > ");
  assert.equal(await field.getAttribute("aria-invalid"), "true");

  await field.fill("numbr > 7");
  await page.keyboard.press("Enter");
  await page.locator(".caution", { hasText: /numbr.*number/ }).waitFor();
  await field.fill("number > 7");
  await page.keyboard.press("Enter");
  await waitFor("the filter to hold", async () => String(await numbersShown(page)) === "9,8");
  await page.reload();
  await waitFor("the same after a reload", async () => String(await numbersShown(page)) === "9,8");
  await page.getByRole("searchbox").fill("NUMBER=8");
  await waitFor("the search to hold", async () => String(await numbersShown(page)) === "8");
});

test("losses and gaps stand where they happened, and brushing the chart narrows the table", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ max_bytes: "4K" });
  await actor.do("emit", 0, 500);
  const early = Date.now();
  await waitFor("the bursts to lie apart", () => Date.now() > early + 300);
  await actor.do("emit", 0, 2, 1000);
  await actor.ask("write", "flat", 100_000);
  await server.get(session);
  await actor.do("emit", 0, 2, 2000);
  const times = eventsOf(await server.finish(session)).map(({ time }) => Date.parse(time));
  // How far along the chart the middle of the pause is. A stall in the second burst moves it to the left.
  const between = ((times.at(-5) + times.at(-4)) / 2 - times[0]) / (times.at(-1) - times[0]);

  const page = await openDashboard(server, browser, `events?session=${idOf(session)}`);
  await page.getByText("number=2001").waitFor();
  const rows = await page.getByRole("grid").getByRole("row").allTextContents();
  assert.match(
    rows.slice(1, 6).join("\n"),
    /number=2001\n.*number=2000\n1 event lost here.*\n.*number=1001\n.*number=1000$/,
  );
  await page.locator(".events").evaluate((table) => table.scrollBy(0, 1e6));
  await page.getByText(`${(await server.get(session)).first_seq - 1} records here had been overwritten`).waitFor();
  await waitForColour(page.locator(".chart canvas"), "bad-ground");

  const { x, y, width } = await page.locator(".u-over").boundingBox();
  await page.mouse.move(x + width * between, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width + 5, y + 20, { steps: 4 });
  await page.mouse.up();
  await waitFor("only the second burst", async () => String(await numbersShown(page)) === "2001,2000,1001,1000");
  await button(page, "Show all times").click();
  await page.getByText("number=499").waitFor();

  await page.getByRole("link", { name: "Timeline" }).click();
  await waitForColour(page.getByRole("application"), "unnamed");
});

test("a session that stops while it is watched shows its last events", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  const page = await openDashboard(server, browser, `events?session=${idOf(session)}`, { expected: /status of 502/ });
  await page.getByText("Waiting for events").waitFor();
  // The page hears of the stop before it can read again.
  await page.route(/\/events\?/, (route) => route.fulfill({ status: 502 }));
  await actor.do("emit", 0, 2);
  await server.post(`${session}/stop`);
  await button(page, "Pause").waitFor({ state: "detached" });
  await page.unrouteAll({ behavior: "wait" });
  await page.getByText("number=1").waitFor();
});

test("a table that was paused when its session stopped can still be brought up to date", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  await actor.do("emit", 0, 1);
  const page = await openDashboard(server, browser, `events?session=${idOf(session)}&paused=1`);
  await page.getByText("number=0").waitFor();
  await actor.do("emit", 0, 1, 1);
  await server.post(`${session}/stop`);
  await button(page, "Snapshot").waitFor({ state: "detached" });
  await button(page, "Follow").click();
  await page.getByText("number=1").waitFor();
  await button(page, "Follow").waitFor({ state: "detached" });
});

test("the keyboard walks the table, and an event's details have its stack", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ stacks: true });
  await actor.do("emit", 0, 3);
  const page = await openDashboard(server, browser, `events?session=${idOf(session)}`);
  await page.getByText("number=2").waitFor();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"]) await page.getByRole("grid").press(key);
  await page.getByRole("row", { selected: true }).getByText("number=1").waitFor();
  await detailOf(page)
    .getByRole("listitem")
    .filter({ hasText: /^emit.*actor_events\.c:\d+$/ })
    .waitFor();
  await detailOf(page).getByRole("listitem").filter({ hasText: /^main/ }).waitFor();
});

test("a latency spike leads to the event behind it, and on to the timeline, which pans and zooms", async (t) => {
  const server = await Server.start(t);
  const page = await openDashboard(server, browser, "events");
  await page.getByText("Waiting for events").waitFor();
  await startSamples(server);
  const spike = await (await isolateSpike(page)).textContent();

  const chart = page.getByRole("slider", { name: /^Slowest span/ });
  await waitFor("the chart's peak to be the spike", async () => {
    await chart.press("ArrowUp");
    return (await chart.getAttribute("aria-valuetext")).endsWith(` ${spike}`);
  });
  await chart.press("Enter");
  await button(detailOf(page), /gateway_reconnecting/).click();
  await detailOf(page).getByRole("heading", { name: "gateway_reconnecting" }).waitFor();
  await page.goBack();
  await detailOf(page).getByRole("link", { name: "Show it on the timeline" }).click();

  const canvas = page.getByRole("application", { name: "Timeline" });
  await canvas.waitFor();
  await page.locator(".loading").first().waitFor({ state: "detached" });
  const windowOf = ({ from, to }) => ({ from: Date.parse(from), span: Date.parse(to) - Date.parse(from) });
  async function change(gesture) {
    const before = parametersOf(page);
    await gesture();
    await waitFor("the window to move", () => parametersOf(page).from !== before.from);
    const [old, now] = [windowOf(before), windowOf(parametersOf(page))];
    return { zoom: Math.round((10 * old.span) / now.span) / 10, isLater: now.from > old.from };
  }
  assert.deepEqual(await change(() => canvas.press("s")), { zoom: 0.7, isLater: false });
  assert.deepEqual(await change(() => canvas.press("ArrowRight")), { zoom: 1, isLater: true });
  const { x, y } = await canvas.boundingBox();
  await page.mouse.move(x + 500, y + 200);
  assert.deepEqual(await change(() => page.mouse.wheel(0, 208)), { zoom: 0.5, isLater: false });
  async function drag() {
    await page.mouse.down();
    await page.mouse.move(x + 560, y + 200);
    await page.mouse.up();
  }
  assert.deepEqual(await change(drag), { zoom: 1, isLater: false });

  await button(detailOf(page), "Close").click();
  await button(page, "Go to the slowest span").click();
  await detailOf(page).getByText(spike, { exact: true }).first().waitFor();
  await canvas.press("n");
  await page.locator("[aria-live]", { hasText: /^till-\d: / }).waitFor({ state: "attached" });
});

test("a reply for the timeline's last window does not undo a zoom", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  await actor.do("emit", 0, 2);
  const [{ time }] = eventsOf(await server.finish(session));
  const to = new Date(Date.parse(time) + 8000).toISOString();
  const page = await openDashboard(server, browser, `timeline?session=${idOf(session)}&from=${time}&to=${to}`);
  const canvas = page.getByRole("application", { name: "Timeline" });
  await canvas.waitFor();
  // Each reply comes at the worst moment: just as the URL takes the next window.
  await page.evaluate(() => {
    const [{ fetch }, { replaceState }] = [window, history];
    window.held = [];
    window.fetch = async (url, options) => {
      const reply = await fetch(url, options);
      if (url.includes("/timeline")) await new Promise((release) => window.held.push(release));
      return reply;
    };
    history.replaceState = (...args) => {
      replaceState.apply(history, args);
      for (const release of window.held.splice(0)) release();
    };
  });
  const spans = [];
  for (const key of ["s", "s", "s", "ArrowRight"]) {
    const before = page.url();
    await canvas.press(key);
    await waitFor("the next request", async () => page.url() !== before && page.evaluate(() => window.held.length));
    const { from, to } = parametersOf(page);
    spans.push(Math.round((Date.parse(to) - Date.parse(from)) / 1000));
  }
  assert.deepEqual(spans, [12, 18, 27, 27]);
});

test("a change of view while the live session is being made does not make a second", async (t) => {
  const server = await Server.start(t);
  await Actor.start(server);
  const page = await openDashboard(server, browser, "api");
  let creation, list;
  await page.route("**/v1/sessions", async (route) => {
    if (route.request().method() === "POST" && !creation) creation = route;
    else if (creation && !list) list = { route, response: await route.fetch() };
    else await route.continue();
  });
  await goTo(page, "events");
  await waitFor("the session to be asked for", () => creation);
  await goTo(page, "timeline");
  await waitFor("a list without it", () => list);
  await creation.continue();
  await waitFor("the page to have its id", () => page.evaluate(() => sessionStorage.length));
  await list.route.fulfill({ response: list.response });
  await page.getByRole("application", { name: "Timeline" }).waitFor();
  assert.equal((await server.get("/v1/sessions")).sessions.length, 1);
});

test("a search looks at the whole of a value that the table shortens", async (t) => {
  const { actor, page } = await openLive(t);
  await actor.do("mixed", `${"x".repeat(300)}needle`);
  await page.getByText("number=0").waitFor();
  await page.getByText("text=xxx").waitFor();
  await page.getByRole("searchbox").fill("needle");
  await page.getByText("number=0").waitFor({ state: "detached" });
  assert.equal(await page.getByText(/^text=x+…$/).count(), 1);
});

test("each value that offers to narrow the table finds its own event", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ providers: [{ name: "Test-Types" }] });
  await actor.do("extremes");
  await server.post(`${session}/stop`);
  const page = await openDashboard(server, browser, `events?session=${idOf(session)}`);
  const misses = [];
  for (const seq of [1, 2]) {
    await goTo(page, `events?session=${idOf(session)}&seq=${seq}`);
    const values = detailOf(page).locator("section").getByRole("button");
    await values.getByText(seq === 1 ? "true" : "false").waitFor();
    const filters = await values.evaluateAll((buttons) =>
      buttons.map((button) => {
        button.click();
        return new URLSearchParams(location.hash.split("?")[1]).get("filter");
      }),
    );
    assert.ok(filters.length > 10, String(filters));
    for (const filter of filters) {
      const query = new URLSearchParams({ filter, after: seq - 1, before: seq + 1, follow: false });
      if (!(await server.request("GET", `${session}/events?${query}`)).text.includes('"every"')) misses.push(filter);
    }
  }
  assert.deepEqual(misses, []);
});

test("of two providers' events with one name, choosing one shows only that", async (t) => {
  const { actor, page } = await openLive(t);
  await actor.do("define", "Test-First", "twin", "first");
  await actor.do("define", "Test-Second", "twin", "second");
  await page.getByRole("row", { name: "twin Test-First" }).waitFor();
  await button(page.getByRole("row", { name: "twin Test-Second" }), "twin").click();
  await waitFor("only the second", async () => {
    const rows = await page.getByRole("grid").textContent();
    return rows.includes("second=5") && !rows.includes("first=5");
  });
});
