// The dashboard in Chromium: its first view, a flood of events, and panning its largest drawings.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { goTo, openDashboard, openPage } from "../support/browser.js";
import { onCleanup, waitFor } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { Server, TOKEN } from "../support/server.js";
import { compile, direct, figure, median, row, timed } from "./tools.js";

const FLOOD_SECONDS = Number(process.env.BENCH_FLOOD_SECONDS ?? 600);
const FRAME_MS = 1000 / 60;

async function startBrowser(owner) {
  const browser = await launchBrowser();
  onCleanup(owner, () => browser.close());
  return browser;
}

/** Returns a function that gives the longest task since. Chromium reports only those of over 50 ms. */
async function watchTasks(page) {
  await page.evaluate(() => {
    window.longest = 0;
    new PerformanceObserver((list) => {
      for (const { duration } of list.getEntries()) window.longest = Math.max(window.longest, duration);
    }).observe({ type: "longtask" });
  });
  return () => page.evaluate(() => window.longest);
}

const taskText = (longest) => (longest > 0 ? `longest task ${figure(longest)} ms` : "no task over 50 ms");

async function firstView(owner, browser) {
  const server = await Server.start(owner);
  await direct(server.spawn(await compile(owner, "writer.c")));
  const times = [];
  while (times.length < 5) {
    const page = await openPage(owner, browser, `${server.url}/#token=${TOKEN}`);
    await page.getByRole("row", { name: /writer/ }).waitFor();
    times.push(await page.evaluate(() => performance.now()));
    await page.close();
  }
  const files = await Promise.all(["/", "/app.js", "/style.css"].map((path) => server.request("GET", path)));
  const kilobytes = files.reduce((sum, { bytes }) => sum + gzipSync(bytes).length, 0) / 1000;
  return [
    row("dashboard: from the link to the first view", `${figure(median(times))} ms`, "under 1 s", median(times) < 1000),
    row("dashboard: its files, with gzip", `${figure(kilobytes)} KB`, "under 200 KB", kilobytes < 200),
  ];
}

/** Zooms in, and drags in a circle. Gives the times between frames. */
async function timePanning(page) {
  const { x, y, width, height } = await page.getByRole("application").boundingBox();
  const [centreX, centreY] = [x + width / 2, y + height / 2];
  await page.mouse.move(centreX, centreY);
  await page.mouse.wheel(0, -300);
  await page.mouse.down();
  await page.evaluate(() => {
    window.frameTimes = [];
    const note = (time) => window.frameTimes.push(time) && requestAnimationFrame(note);
    requestAnimationFrame(note);
  });
  for (let step = 0; step < 300; step++)
    await page.mouse.move(centreX + 200 * Math.sin(step / 20), centreY + 150 * Math.cos(step / 20));
  const times = await page.evaluate(() => window.frameTimes);
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  return {
    perSecond: (1000 * gaps.length) / (times.at(-1) - times[0]),
    p99: gaps.sort((a, b) => a - b)[Math.floor(0.99 * gaps.length)],
  };
}

async function panningRow(what, page, loadSeconds, longestTask) {
  const { perSecond, p99 } = await timePanning(page);
  const longest = await longestTask();
  await page.close();
  return row(
    `dashboard: panning ${what}`,
    `${figure(perSecond)} frames/s, 99th percentile ${figure(p99)} ms; drawn in ${figure(loadSeconds)} s; ${taskText(longest)}`,
    "99% within two frames",
    p99 < 2.5 * FRAME_MS,
  );
}

async function timeDrawing(page, place) {
  return timed(async () => {
    await goTo(page, place);
    await page.getByRole("application").waitFor();
  });
}

async function codeMap(owner, browser) {
  const server = await Server.start(owner);
  const runtime = await direct(server.spawn(await compile(owner, "ranges.c"), [`${server.folder}/perf.map`]));
  await runtime("add", 1e6);
  const page = await openDashboard(server, browser);
  const longestTask = await watchTasks(page);
  return panningRow("a code map of a million ranges", page, await timeDrawing(page, "code"), longestTask);
}

function countNodes({ stacks, frames }) {
  const nodes = new Map();
  for (const stack of stacks) {
    let parent = 0;
    for (const key of stack.frames.map((index) => frames[index].name)) {
      if (!nodes.has(`${parent} ${key}`)) nodes.set(`${parent} ${key}`, nodes.size + 1);
      parent = nodes.get(`${parent} ${key}`);
    }
  }
  return nodes.size;
}

async function flameGraph(owner, browser) {
  const server = await Server.start(owner);
  const program = await direct(server.spawn(await compile(owner, "branching.c")));
  const session = await server.session({ providers: [{ name: "Ringside-Profile" }], profile: { frequency: 999 } });
  const nodes = async () => countNodes(await server.get(`${session}/profile?format=json`));
  await waitFor("100,000 nodes", async () => (await sleep(500, await nodes())) >= 1e5);
  await server.post(`${session}/stop`);
  program.child.kill("SIGKILL");
  const page = await openDashboard(server, browser);
  const longestTask = await watchTasks(page);
  const loadSeconds = await timeDrawing(page, `profile?session=${session.split("/").at(-1)}`);
  return panningRow(`a flame graph of ${figure(await nodes())} nodes`, page, loadSeconds, longestTask);
}

export async function dashboard(owner) {
  const browser = await startBrowser(owner);
  return [...(await firstView(owner, browser)), await codeMap(owner, browser), await flameGraph(owner, browser)];
}

/** The table and charts of a million events a second, with the timeline for a part of each minute. */
export async function flood(owner) {
  const server = await Server.start(owner);
  const writer = await direct(server.spawn(await compile(owner, "writer.c")));
  const page = await openDashboard(server, await startBrowser(owner), "events");
  await page.getByText("Waiting for events").waitFor();
  const [longestTask, inspector] = [await watchTasks(page), await page.context().newCDPSession(page)];
  const eventsSoFar = async () => (await server.get(`/v1/processes/${writer.child.pid}`)).events;
  writer.child.process.stdin.write(`pairs ${2e6 * FLOOD_SECONDS} 10000 9500\n`);

  const megabytes = [];
  const seconds = await timed(async () => {
    while (megabytes.length < 10) {
      await goTo(page, "timeline");
      await sleep(20 * FLOOD_SECONDS);
      await goTo(page, "events");
      await sleep(80 * FLOOD_SECONDS);
      await page.getByText("Showing a sample").waitFor();
      await inspector.send("HeapProfiler.collectGarbage");
      megabytes.push((await inspector.send("Runtime.getHeapUsage")).usedSize / 1e6);
    }
  });
  const [rate, longest] = [(await eventsSoFar()) / seconds, await longestTask()];
  assert.ok(rate > 0.95e6, `the writer reached only ${rate} events a second`);
  const during = `${figure(rate / 1e6)} million events/s for ${figure(seconds)} s`;
  return [
    row(`dashboard: ${during}`, taskText(longest), "no task over 100 ms", longest <= 100),
    row(
      "dashboard: its heap meanwhile, after each tenth",
      `${megabytes.map(figure).join(", ")} MB`,
      "flat: the last within 10% of the third",
      megabytes[9] < 1.1 * megabytes[2],
    ),
  ];
}
