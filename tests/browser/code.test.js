// The dashboard's code map, flame graph and PGO counters.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Actor, BLOCK, METHOD, STUB } from "../support/actor.js";
import { button, goTo, openDashboard, pixelsOf, startSamples, waitForColour } from "../support/browser.js";
import { waitFor } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { sampling, setUp, startHost, sum } from "../support/profiles.js";
import { SampledHost } from "../support/sampling.js";
import { Server } from "../support/server.js";

const browser = await launchBrowser();
after(() => browser.close());

const BASE = 0x100000;

async function openHeap(t) {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const heap = await actor.do("heap", "code", BASE, 0x10000);
  await actor.do("add", heap, METHOD, BASE, 0x1000, "first_method");
  await actor.do("add", heap, BLOCK, BASE + 0x1000, 0x2000, "stub_block");
  await actor.do("add", heap, STUB, BASE + 0x1000, 0x1000, "a_stub");
  await actor.do("end", heap, BASE + 0x4000);
  const page = await openDashboard(server, browser, "code");
  const chosen = (name) => page.getByRole("region", { name: "Chosen code" }).getByRole("heading", { name }).waitFor();
  return { server, actor, heap, page, chosen, canvas: page.getByRole("application", { name: "Code map" }) };
}

test("a heap is drawn to scale, with its unnamed bytes and its stubs, and it follows the process", async (t) => {
  const { actor, heap, page, canvas, chosen } = await openHeap(t);
  const unnamed = await waitForColour(canvas, "unnamed");
  await canvas.hover({ position: unnamed });
  await page.getByRole("tooltip").getByText("4 KiB at 0x103000").waitFor();
  await canvas.click({ position: await pixelsOf(canvas, "hue-6") });
  await chosen("a_stub");

  await actor.do("add", heap, METHOD, BASE + 0x3000, 0x800, "late_method");
  await waitFor("half of the unnamed bytes to go", async () => {
    return Math.abs((await pixelsOf(canvas, "unnamed")).count / unnamed.count - 0.5) < 0.02;
  });
  await page.getByRole("searchbox").fill("first");
  await button(page, "first_method").click();
  await chosen("first_method");
  await canvas.press("ArrowRight");
  await page.locator("[aria-live]", { hasText: /^stub_block/ }).waitFor({ state: "attached" });
});

test("the slider shows what an address was, and pasted addresses resolve", async (t) => {
  const { server, actor, heap, page, chosen } = await openHeap(t);
  const { connected_at } = await server.get(actor.path);
  await page.getByRole("searchbox").fill("0x100010");
  await chosen("first_method");
  const changedAt = Date.now();
  await actor.do("add", heap, METHOD, BASE, 0x1000, "second_method");
  actor.kill("SIGKILL");
  const { exited_at } = await server.exited(actor.pid);
  await page.reload();
  await chosen("second_method");
  const share = (changedAt - Date.parse(connected_at)) / (Date.parse(exited_at) - Date.parse(connected_at));
  await page.getByRole("slider").fill(String(Math.floor(1000 * share) - 5));
  await chosen("first_method");

  await page.getByLabel("Addresses", { exact: true }).fill("#0 0x0000000000100020 in ?? (f+0x10)\n#1 101004\n#2 0x5");
  await button(page, "Resolve").click();
  await page.getByText("no code here").waitFor();
  assert.deepEqual(await page.getByRole("form").getByRole("listitem").allTextContents(), [
    "0x100020 first_method+0x20",
    "0x101004 a_stub+0x4",
    "0x5 no code here",
  ]);
  await page.getByRole("slider").fill("1000");
  await chosen("second_method");
  assert.deepEqual(await page.getByRole("form").getByRole("listitem").allTextContents(), []);
});

/** The functions with the most time of their own, and the share of each, from a format that the page does not read. */
async function hottestOf(server, session) {
  const { shared, profiles } = await server.get(`${session}/profile?format=speedscope`);
  const self = new Map();
  for (const { samples, weights } of profiles)
    for (const [index, stack] of samples.entries()) {
      const { name } = shared.frames[stack.at(-1)];
      self.set(name, (self.get(name) ?? 0) + weights[index]);
    }
  const most = Math.max(...self.values());
  return {
    leaders: [...self.keys()].filter((name) => self.get(name) === most),
    percent: (100 * most) / sum(profiles, "endValue"),
  };
}

test("a profile leads to the hottest generated function; it is searched, inverted and compared", async (t) => {
  const server = await Server.start(t);
  const { jit } = await startSamples(server);
  const page = await openDashboard(server, browser, "profile");
  const firstRow = page.getByRole("complementary", { name: "Top functions" }).getByRole("row").nth(1);
  async function take() {
    const before = page.url();
    await page.getByRole("combobox", { name: "For", exact: true }).selectOption("60s");
    await page.getByRole("combobox", { name: "At", exact: true }).selectOption("999");
    await button(page, "Take a profile").click();
    await page.waitForURL((url) => url.href !== before && url.hash.includes("session="));
    await button(page, "Stop").waitFor();
    await page.locator(".facts > div", { hasText: /^Samples[\d,]{3,}$/ }).waitFor();
    await button(page, "Stop").click();
    await button(page, "Stop").waitFor({ state: "detached" });
    return (await server.get("/v1/sessions")).sessions.findLast((session) => session.profile).id;
  }
  const first = await take();

  // The demo's two hottest functions are close, so the lead changes while it is sampled, and may end in a tie.
  const { leaders, percent } = await hottestOf(server, `/v1/sessions/${first}`);
  const hottest = `${leaders.join(" or ")}, at ${percent}%`;
  const isHottest = (name, share) => leaders.includes(name) && Math.abs(Number.parseFloat(share) - percent) < 0.051;
  await waitFor(`the table to begin with ${hottest}`, async () =>
    isHottest(...(await firstRow.locator("button, td").allTextContents())),
  );

  const canvas = page.getByRole("application", { name: "Flame graph" });
  const announced = (pattern) => page.locator("[aria-live]", { hasText: pattern }).waitFor({ state: "attached" });
  await waitForColour(canvas, "hue-1");
  await canvas.press("ArrowDown");
  await announced(/^_start, /);
  await page.getByRole("checkbox", { name: "Inverted" }).check();
  await waitFor(`the inverted graph to begin with ${hottest}`, async () => {
    await canvas.press("Escape");
    await canvas.press("ArrowDown");
    return isHottest(...(await page.locator("[aria-live]").textContent()).split(", "));
  });
  await page.getByRole("searchbox").fill("_start");
  await page.getByText(/functions?, in (100|9\d)\.\d% of the time/).waitFor();
  await page.getByRole("searchbox").fill("");

  await take();
  await page.getByRole("combobox", { name: "Compare with" }).selectOption(first);
  await page.getByText("a greater share than in the baseline").waitFor();
  await firstRow
    .getByText(/^[+−]\d+\.\d$/)
    .first()
    .waitFor();

  await goTo(page, `pgo?process=${jit.id}&search=total_area`);
  const method = page.getByRole("region", { name: "Method", exact: true });
  await method
    .getByRole("heading", { name: /^Likely classes/ })
    .first()
    .waitFor();
  await method
    .getByRole("listitem")
    .filter({ hasText: /^Circle\d+%$/ })
    .first()
    .waitFor();
});

test("a function in code that nobody reported is not called generated", async (t) => {
  const { server, host } = await setUp(t);
  const session = await sampling(server);
  await host.ask("unreported", 100);
  await server.post(`${session}/stop`);
  const page = await openDashboard(server, browser, `profile?session=${session.split("/").at(-1)}`);
  const row = page.getByRole("row").filter({ has: button(page, "[unknown]") });
  assert.equal(await row.locator("small").textContent(), "in no known code");
});

test("a stack that is cut short stands under [truncated], and not at the flame graph's root", async (t) => {
  const server = await Server.start(t);
  await SampledHost.start(server, "auto", ["start", "deep=2000"]);
  const session = await sampling(server, { profile: { frequency: 200 } });
  await waitFor("a deep stack", async () => (await server.get(`${session}/profile?format=json`)).truncated_samples > 0);
  await server.post(`${session}/stop`);
  const page = await openDashboard(server, browser, `profile?session=${session.split("/").at(-1)}&search=truncated`);
  await page.getByText(/^\d+ functions?, in/).waitFor();
  assert.equal(await button(page, "[truncated]").count(), 1);
});

test("a running session's profile of a process with no samples yet appears once it has some", async (t) => {
  const { server } = await setUp(t, ["grinder"]);
  const idle = await startHost(server);
  const { id } = await server.process(idle.pid);
  // At this frequency a process has no sample until it has run for a fifth of a second.
  const session = await sampling(server, { profile: { frequency: 5 } });
  await waitFor("a sample", async () => (await server.get(`${session}/profile?format=json`)).samples > 0);
  const page = await openDashboard(server, browser, `profile?session=${session.split("/").at(-1)}&process=${id}`);
  const graph = page.getByRole("application", { name: "Flame graph" });
  await page.getByText("Waiting for the first samples").or(graph).waitFor();
  await idle.ask("grinder");
  await graph.waitFor();
});
