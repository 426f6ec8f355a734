// The dashboard's frame: signing in, processes, reconnecting, a proxy's prefix, and hostile names.
import assert from "node:assert/strict";
import { createServer, request } from "node:http";
import { after, test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { button, checkAccessibility, goTo, openDashboard, openPage } from "../support/browser.js";
import { closeOnCleanup } from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { Server, TOKEN } from "../support/server.js";

const browser = await launchBrowser();
after(() => browser.close());

test("the printed link signs in and leaves the address bar, and the page says how to connect a process", async (t) => {
  const server = await Server.start(t);
  const page = await openDashboard(server, browser);
  assert.equal(page.url(), `${server.url}/`);
  await page.getByText(`RINGSIDE_SOCKET=${server.env.RINGSIDE_SOCKET}`).waitFor();
  await checkAccessibility(page);

  const actor = Actor.launch(server, { name: "sleeper", env: { RINGSIDE_SUSPEND: "10m" } });
  const row = page.getByRole("row", { name: /sleeper/ });
  await row.getByText("suspended").waitFor();
  await button(row, "Resume").click();
  await actor.readLine();
  await row.getByText("running").waitFor();
  await actor.ask("write", "flat", 100_000);
  await row.locator("[data-label=Lost]", { hasText: /^1$/ }).waitFor();
  actor.kill("SIGKILL");
  await row.getByText("exited", { exact: true }).waitFor();
});

test("a wrong token gets a message at its field, and the right one leads on to the view in the URL", async (t) => {
  const server = await Server.start(t);
  const page = await openPage(t, browser, `${server.url}/#/api?route=getHealth`, { expected: /status of 401/ });
  const field = page.getByLabel("Paste the token");
  await field.fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("not accepted").waitFor();
  assert.equal(await field.getAttribute("aria-invalid"), "true");
  await checkAccessibility(page);
  await field.fill(` ${TOKEN} `);
  await page.keyboard.press("Enter");
  await page.getByText(`'${server.url}/healthz'`).waitFor();

  const { paths } = await server.get("/openapi.json");
  assert.equal(await page.locator(".route").count(), Object.values(paths).flatMap(Object.keys).length);
});

test("the page says when the server is away, and comes back with it", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const page = await openDashboard(server, browser, "events", { expected: /net::ERR_|status of 404/ });
  await page.getByText("Waiting for events").waitFor();
  await server.kill();
  await page.getByRole("alert").getByText("does not answer").waitFor();
  const next = await Server.start(t, { folder: server.folder, args: ["--listen", new URL(server.url).host] });
  await page.getByText("does not answer").waitFor({ state: "detached" });
  await next.process("actor");
  await page.getByRole("combobox", { name: "Process" }).getByText("actor").waitFor({ state: "attached" });
  while ((await actor.do("emit", 0, 0)) === 0);
  await actor.do("mixed", "after the restart");
  await page.getByText("text=after the restart").waitFor();
});

/** Serves the server under /tools/ringside/, and nothing else. While `isDown`, it answers as nginx then does. */
async function startProxy(t, server) {
  const proxy = createServer((incoming, reply) => {
    const [, rest] = /^\/tools\/ringside(\/.*)/.exec(incoming.url) ?? [];
    if (!rest || proxy.isDown) return reply.writeHead(rest ? 502 : 404).end("<h1>Not here</h1>");
    const forward = request(server.url + rest, { method: incoming.method, headers: incoming.headers, agent: false });
    forward.on("response", (answer) => answer.pipe(reply.writeHead(answer.statusCode, answer.headers)));
    incoming.pipe(forward.on("error", () => reply.destroy()));
  });
  await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  closeOnCleanup(t, proxy);
  return Object.assign(proxy, { url: `http://127.0.0.1:${proxy.address().port}/tools/ringside` });
}

test("it works under a proxy's prefix, and after an outage it resumes from its cursor", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const proxy = await startProxy(t, server);
  const page = await openDashboard({ owner: t, url: proxy.url }, browser, "events", { expected: /status of 502/ });
  await page.getByText("Waiting for events").waitFor();
  await actor.do("emit", 0, 3);
  await page.getByText("number=2").waitFor();

  proxy.isDown = true;
  await page.getByText("does not answer").waitFor();
  await actor.do("emit", 0, 3, 3);
  proxy.isDown = false;
  await page.getByText("number=5").waitFor();
  const shown = await page.getByText(/number=/).allTextContents();
  assert.deepEqual(
    shown.map((text) => text.at(-1)),
    ["5", "4", "3", "2", "1", "0"],
  );
  await button(page, "Copy as curl: Read these events").click();
  await page.getByRole("status").getByText(`'${proxy.url}/v1/sessions/`).waitFor();
});

test("markup in a process, provider, field, value or symbol shows as text", async (t) => {
  const server = await Server.start(t);
  const markup = (what) => `<img src=x onerror=alert('${what}')>`;
  const actor = await Actor.start(server, { name: markup("process") });
  await actor.do("add", await actor.do("heap", markup("heap"), 0x10000, 0x1000), METHOD, 0x10000, 64, markup("symbol"));
  const page = await openDashboard(server, browser);
  const showsAsText = async (what) => {
    await page.getByText(markup(what)).filter({ visible: true }).first().waitFor();
    assert.equal(await page.locator("img").count(), 0);
  };
  await showsAsText("process");
  await goTo(page, "events");
  await page.getByText("Waiting for events").waitFor();
  await actor.do("mixed", markup("value"));
  await actor.do("define", markup("provider"), markup("event"), markup("field"));
  await page.getByRole("row", { name: markup("field") }).click();
  for (const what of ["value", "provider", "event", "field"]) await showsAsText(what);
  await goTo(page, "code?search=img&address=0x10000");
  for (const what of ["symbol", "heap"]) await showsAsText(what);

  const policy = (await server.request("GET", "/")).headers["content-security-policy"];
  assert.match(policy, /^default-src 'none'; script-src 'self'; style-src 'self';.*require-trusted-types-for 'script'/);
});

test("the theme follows the system's until one is chosen, and the choice outlives a reload", async (t) => {
  const page = await openDashboard(await Server.start(t), browser, "", { colorScheme: "dark" });
  const scheme = () => page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
  assert.equal(await scheme(), "dark");
  await button(page, "Use the light theme").press("Enter");
  await page.reload();
  await button(page, "Use the dark theme").waitFor();
  assert.equal(await scheme(), "light");
});
