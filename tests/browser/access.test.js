// The server behind Debian's nginx with the manual's config, and what Chromium makes of TLS, roles and CORS.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { Actor } from "../support/actor.js";
import { button, goTo, openDashboard, openPage } from "../support/browser.js";
import {
  Child,
  closeOnCleanup,
  makeFolder,
  onCleanup,
  output,
  RINGSIDE,
  SOURCE,
  waitFor,
} from "../support/children.js";
import { launchBrowser } from "../support/chromium.js";
import { audited, makeCertificate } from "../support/security.js";
import { Server, TOKEN } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const browser = await launchBrowser();
after(() => browser.close());

async function listenAnywhere() {
  const site = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  await once(site, "listening");
  return site;
}

/** Returns a client of the server that goes through nginx. */
async function startBehindNginx(t) {
  const page = readFileSync(join(SOURCE, "docs/proxy.md"), "utf8");
  const server = await Server.start(t, { args: page.match(/^ringside serve (.*)$/m)[1].split(" ") });
  const { folder } = server;
  const authority = await makeCertificate(t, folder, "authority");
  const own = await makeCertificate(t, folder, "proxy", authority);
  const placeholder = await listenAnywhere();
  const { port } = placeholder.address();
  await new Promise((resolve) => placeholder.close(resolve));

  let config = page.match(/```nginx\n(.*?)```/s)[1];
  for (const [documented, ours] of [
    ["server 127.0.0.1:7464;", `server ${new URL(server.url).host};`],
    ["listen 443 ", `listen 127.0.0.1:${port} `],
    ["/etc/ringside/tls.crt", own.certFile],
    ["/etc/ringside/tls.key", own.keyFile],
  ]) {
    assert.ok(config.includes(documented), documented);
    config = config.replace(documented, ours);
  }
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const frame = `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${folders.join(" ")}`;
  writeFileSync(join(folder, "nginx.conf"), `${frame}\n${config}}\n`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = new Child(t, "nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { env });

  const url = `https://127.0.0.1:${port}/ringside`;
  const front = Object.assign(new Server(), { owner: t, url, tls: { ca: authority.cert, servername: "localhost" } });
  await waitFor("nginx", () => {
    assert.ok(nginx.running, nginx.errors);
    return front.get("/healthz").catch(() => false);
  });
  return { server, front, authority };
}

test("nginx carries REST, streams, WebSockets and commands under its prefix", async (t) => {
  const { server, front, authority } = await startBehindNginx(t);
  const actor = await Actor.start(server, { name: "team/shop one" });
  front.headers = { ...front.headers, host: "ringside.example.com", origin: "https://ringside.example.com" };
  assert.equal((await front.get("/v1/processes/team%2Fshop%20one")).pid, actor.pid);
  assert.equal((await front.request("GET", "/v1/processes", undefined, {})).status, 401);
  assert.equal((await front.request("GET", "")).status, 301);

  const created = await front.request("POST", "/v1/sessions", { wait: "1s" });
  const session = `/v1/sessions/${created.json.id}`;
  assert.equal(new URL(created.headers.location, front.url).pathname, `/ringside${session}`);
  assert.equal((await audited(server, { action: "createSession" })).forwarded_for, "127.0.0.1");
  const streams = [
    await front.stream(`${session}/events`),
    await front.webSocket(`${session}/events`, ["ringside.v1"]),
  ];
  await actor.do("emit", 0, 1);
  for (const stream of streams) await stream.find((record) => record.type === "event");
  await actor.do("emit", 0, 20_000);
  await front.post(`${session}/stop`);
  for (const stream of streams) {
    const records = await stream.all();
    assert.deepEqual([eventsOf(records).length, records.at(-1).reason], [20_001, "stopped"]);
  }

  const recording = (await front.request("GET", `${session}/trace`)).bytes;
  assert.equal((await front.post("/v1/recordings", recording)).events, 20_001);
  assert.equal((await front.resolve(actor.pid, Array(100_000).fill(0x1000_0000))).length, 100_000);
  for (const open of [front.stream, front.webSocket]) (await open("/v1/events")).close();
  await waitFor("the streams' sessions to go", async () => (await front.get("/v1/sessions")).sessions.length === 2);

  const env = { ...server.env, RINGSIDE_URL: front.url, RINGSIDE_SERVER_CA: authority.certFile };
  assert.match(await output(t, RINGSIDE, ["ps"], { env }), /team\/shop one/);
});

async function expectLiveEvents(page, actor) {
  await page.getByText("Waiting for events").waitFor();
  await actor.do("emit", 0, 1, 4242);
  await page.getByText("number=4242").waitFor();
}

test("the dashboard works behind nginx, with a cookie for its prefix and for TLS alone", async (t) => {
  const { server, front } = await startBehindNginx(t);
  const actor = await Actor.start(server);
  const page = await openDashboard(front, browser, "events", { ignoreHTTPSErrors: true });
  await expectLiveEvents(page, actor);
  const [{ path, secure, httpOnly }] = await page.context().cookies();
  assert.deepEqual([path, secure, httpOnly], ["/ringside/", true, true]);
});

test("over the server's own TLS, a read-only token gets live views, and is told why it gets no more", async (t) => {
  const folder = makeFolder(t);
  const authority = await makeCertificate(t, folder, "authority");
  const own = await makeCertificate(t, folder, "server", authority);
  writeFileSync(join(folder, "readers"), "reader\n");
  const args = ["--tls-cert", own.certFile, "--tls-key", own.keyFile, "--read-token-file", join(folder, "readers")];
  const server = await Server.start(t, { folder, args, tls: { ca: authority.cert } });
  const actor = await Actor.start(server);
  const page = await openPage(t, browser, `${server.url}/#token=reader`, { ignoreHTTPSErrors: true, expected: /403/ });
  await page.getByRole("navigation").waitFor();
  await goTo(page, "events");
  await expectLiveEvents(page, actor);

  await goTo(page, "sessions");
  await page.getByText("the token is read-only, and GET /v1/triggers needs an admin's").waitFor();
  await button(page, "Snapshot").click();
  await page.getByText(/the token is read-only, and POST .*snapshot/).waitFor();
});

test("a page of a listed site can use the API, and a page of another cannot", async (t) => {
  const sites = [await listenAnywhere(), await listenAnywhere()];
  const [listed, unlisted] = sites.map((site) => `http://127.0.0.1:${site.address().port}`);
  for (const site of sites) closeOnCleanup(t, site);
  const server = await Server.start(t, { args: ["--allow-origin", listed] });
  const page = await browser.newPage();
  onCleanup(t, () => page.close());
  async function createSessionFrom(origin) {
    await page.goto(origin);
    return page.evaluate(
      async ([url, token]) => {
        const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
        return (await fetch(`${url}/v1/sessions`, { method: "POST", headers, body: "{}" })).headers.get("location");
      },
      [server.url, TOKEN],
    );
  }
  assert.match(await createSessionFrom(listed), /^\/v1\/sessions\/./);
  await assert.rejects(createSessionFrom(unlisted), /Failed to fetch/);
  assert.equal((await server.get("/v1/sessions")).sessions.length, 1);
});
