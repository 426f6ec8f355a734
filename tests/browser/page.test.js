// The live page, in real Chromium against a real server.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { Actor } from "../support/actor.js";
import { onCleanup, PATIENCE_MS } from "../support/children.js";
import { Server, TOKEN } from "../support/server.js";

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  return process.env.CHROMIUM ?? candidates.find(existsSync) ?? assert.fail("install Chromium, or set CHROMIUM");
}

async function openPage(t, url) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
  onCleanup(t, () => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  await page.goto(url);
  return { page, errors };
}

test("the printed link signs in, and the page shows processes and events as text", async (t) => {
  const server = await Server.start(t);
  const markup = "<img src=x onerror=alert(1)>";
  const actor = await Actor.start(server, { name: markup });
  const { page, errors } = await openPage(t, `${server.url}/#token=${TOKEN}`);
  await page.getByRole("status").getByText("Live").waitFor();
  assert.equal(page.url(), `${server.url}/`);
  await page.getByRole("cell", { name: markup, exact: true }).waitFor();

  await actor.do("mixed", markup);
  await actor.ask("write", "flat", 100000);
  await page.getByText(`text="${markup}"`).waitFor();
  await page.getByText("1 events were lost").waitFor();
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(errors, []);
});

test("a pasted token signs in, a wrong one says so, and the page returns with the server", async (t) => {
  const server = await Server.start(t);
  const { page } = await openPage(t, server.url);
  for (const [token, outcome] of [
    ["wrong", "not accepted"],
    [TOKEN, "None has connected"],
  ]) {
    await page.getByLabel("Paste the token").fill(token);
    await page.keyboard.press("Enter");
    await page.getByText(outcome).waitFor();
  }
  await server.kill();
  await page.getByText("does not answer").waitFor();
  await Server.start(t, { folder: server.folder, args: ["--listen", new URL(server.url).host] });
  await page.getByRole("status").getByText("Live").waitFor();
});
