// The dashboard's sessions, recordings and triggers.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { after, test } from "node:test";
import { Actor } from "../support/actor.js";
import { button, goTo, openDashboard } from "../support/browser.js";
import { output, RINGSIDE } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { Server } from "../support/server.js";

const browser = await launchBrowser();
after(() => browser.close());

const cardOf = (page, name) =>
  page.getByRole("listitem").filter({ has: page.getByRole("heading", { name, exact: true }) });

async function dropFile(page, name, bytes) {
  const dataTransfer = await page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    [name, [...bytes]],
  );
  await page.dispatchEvent("main", "dragover", { dataTransfer });
  await page.getByText("Drop a recording").waitFor();
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

test("a session is built from the providers on offer, kept, downloaded, and dropped back on the page", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const page = await openDashboard(server, browser, "sessions", { expected: /status of 400/ });
  await button(page, "New session").click();
  await page.getByLabel("Name").fill("mine");
  await page.getByRole("checkbox", { name: "Test-Events" }).check();
  const filter = page.getByRole("combobox", { name: "Filter" });
  await filter.fill("number >");
  await button(page, "Start").click();
  await page.locator(".filter").getByRole("alert").waitFor();
  await filter.fill("number > 1");
  await button(page, "Start").click();
  // The list may show a session before it is in force. The form goes once the server has replied.
  await page.getByRole("form", { name: "New session" }).waitFor({ state: "detached" });
  const card = cardOf(page, "mine");
  await card.getByText("Test-Events at info if number > 1").waitFor();
  await actor.do("emit", 0, 4);

  await button(card, "Snapshot").click();
  await page.getByText("recording", { exact: true }).waitFor();
  await button(card.last(), "Stop").click();
  await button(page, "Stop").first().waitFor({ state: "detached" });
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    card.last().getByRole("link", { name: "Download" }).click(),
  ]);
  const bytes = readFileSync(await download.path());
  await button(card.last(), "Delete").click();
  assert.equal((await server.get("/v1/sessions")).sessions.length, 2, "one click deletes nothing");
  await button(page, "Delete for good").click();
  await page.getByRole("list", { name: "Sessions" }).locator("> li").nth(1).waitFor({ state: "detached" });

  await dropFile(page, "notes.txt", Buffer.from("This is no recording, though it is long enough to have a header."));
  await page
    .getByRole("alert")
    .getByText(/^notes\.txt: .*recording/)
    .waitFor();
  await dropFile(page, "whole", bytes);
  await page.getByText("number=3").waitFor();
  assert.equal(await page.getByText(/number=\d/).count(), 2);
  assert.equal(await page.locator(".caution").count(), 0);
  await dropFile(page, "cut", bytes.subarray(0, -5));
  await page.getByText("was cut short").waitFor();
});

test("a session shows what it left out, and its views warn where their counts are too low", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const providers = [{ name: "Test-Events", filter: "number >= 10", sample: 0.5 }];
  const session = await server.session({ name: "thinned", providers });
  await actor.do("emit", 0, 200);
  const { id, left_out } = await server.post(`${session}/stop`);
  const page = await openDashboard(server, browser, "sessions");
  await cardOf(page, "thinned").getByText(`10 by a filter, ${left_out.sample} by sampling`).waitFor();
  await goTo(page, `events?session=${id}`);
  await page.getByRole("combobox", { name: "Source" }).waitFor();
  await page.locator(".caution", { hasText: `Sampling left out ${left_out.sample} events` }).waitFor();
});

test("what is copied as curl does the same in a shell, whatever was typed, and holds no token", async (t) => {
  const server = await Server.start(t);
  const page = await openDashboard(server, browser, "sessions?new=session");
  const name = `it's $(false) \`a\` "b"`;
  await page.getByLabel("Name").fill(name);
  await button(page, "Copy as curl: Start").click();
  await page.getByText("Copied").waitFor();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  assert.ok(!command.includes(server.env.RINGSIDE_TOKEN));
  const env = { ...server.env, PATH: dirname(RINGSIDE) + delimiter + process.env.PATH, no_proxy: "*" };
  assert.equal(JSON.parse(await output(t, "sh", ["-c", command], { env })).name, name);
  await cardOf(page, name).waitFor();
});

test("a trigger is made, fires, and links to what it saved", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await server.session({ name: "flight" });
  const page = await openDashboard(server, browser, "sessions?new=trigger");
  // The form takes the session to snapshot from the list, which comes later.
  await cardOf(page, "flight").waitFor();
  await page.getByLabel("Name").fill("alarms");
  await page.getByRole("combobox", { name: "Filter" }).fill('event == "alarm"');
  await page.getByRole("combobox", { name: "Then" }).selectOption("snapshot");
  await button(page, "Create").click();
  await page.getByRole("form", { name: "New trigger" }).waitFor({ state: "detached" });
  const triggers = page.getByRole("list", { name: "Triggers" });
  await triggers.getByText("armed").waitFor();
  await actor.do("mixed", "fire");
  await triggers.getByRole("link", { name: "snapshot" }).click();
  await page.getByText("text=fire").waitFor();
  await page.goBack();
  await button(triggers, "Delete").click();
  await button(triggers, "Delete for good").click();
  await page.getByText("No triggers").waitFor();
});
