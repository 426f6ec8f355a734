// The dashboard in real Chromium.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { BUILD, onCleanup, PATIENCE_MS, waitFor } from "./children.js";
import { TOKEN } from "./server.js";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

export const [WIDE, NARROW] = [
  { width: 1360, height: 820 },
  { width: 390, height: 820 },
];

/**
 * A page of its own at `url`. When its owner ends, it must have logged no error that `expected` does not match, and
 * have asked nothing of any other host.
 */
export async function openPage(owner, browser, url, { expected = /^$/, token, ...options } = {}) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await browser.newContext({ viewport: WIDE, permissions, ...options });
  const page = await context.newPage();
  const errors = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on(
    "console",
    (message) => message.type() === "error" && errors.push(`${message.text()} ${message.location().url}`),
  );
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || errors.push(request.url()));
  page.on("dialog", (dialog) => errors.push(`a dialog: ${dialog.message()}`));
  onCleanup(owner, async () => {
    const unexpected = errors.filter((error) => !expected.test(error));
    await context.close();
    assert.deepEqual(unexpected, []);
  });
  if (token) await context.request.post(new URL("v1/login", url).href, { data: { token } });
  await page.goto(url);
  return page;
}

/** Signed in, at `place`, such as "events?paused=1". With no place, it comes by the printed link. */
export async function openDashboard(server, browser, place, options) {
  const page = await (place
    ? openPage(server.owner, browser, `${server.url}/#/${place}`, { ...options, token: TOKEN })
    : openPage(server.owner, browser, `${server.url}/#token=${TOKEN}`, options));
  await page.getByRole("navigation").waitFor();
  return page;
}

export const goTo = (page, place) => page.evaluate((place) => location.assign(`#/${place}`), place);

export const parametersOf = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.split("?")[1]));

export const button = (scope, name) => scope.getByRole("button", { name, exact: typeof name === "string" });

/** axe must find nothing serious, and nothing may stick out sideways. */
export async function checkAccessibility(page) {
  if (await page.evaluate(() => !window.axe)) await page.evaluate(AXE);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    [],
  );
  assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth), 0, page.url());
}

/** The pixels of a canvas that have one of the theme's colours: their count, and the middle one's place. */
export function pixelsOf(canvas, colour) {
  return canvas.evaluate((canvas, colour) => {
    const text = getComputedStyle(document.documentElement).getPropertyValue(`--${colour}`).trim();
    const probe = Object.assign(document.createElement("canvas").getContext("2d"), { fillStyle: text });
    const wanted = [1, 3, 5].map((at) => Number.parseInt(probe.fillStyle.slice(at, at + 2), 16));
    // A copy, since reading a canvas often makes Chromium stop accelerating it and warn.
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const places = [];
    for (let at = 0; at < data.length; at += 4)
      if (data[at] === wanted[0] && data[at + 1] === wanted[1] && data[at + 2] === wanted[2]) places.push(at / 4);
    const middle = places[places.length >> 1];
    return { count: places.length, x: middle % canvas.width, y: Math.floor(middle / canvas.width) };
  }, colour);
}

export const waitForColour = (canvas, colour) =>
  waitFor(`${colour} on the canvas`, async () => {
    const pixels = await pixelsOf(canvas, colour);
    return pixels.count > 0 && pixels;
  });

/** The two sample processes of `ringside demo`. */
export async function startSamples(server) {
  server.spawn(join(BUILD, "lib/ringside/example-shop"), [], { env: { RINGSIDE_NAME: "shop" } });
  server.spawn(join(BUILD, "lib/ringside/example-jit"), ["--demo"]);
  return {
    shop: await server.process("shop"),
    jit: await server.process("example-jit", (jit) => jit.code_ranges > 10),
  };
}
