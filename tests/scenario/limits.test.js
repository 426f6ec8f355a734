// Each limit on what clients and processes may ask for is met, names itself, and leaves the server sound.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { makeFolder, onCleanup, SOURCE, waitFor, withPatience } from "../support/children.js";
import { amount, expectedPage, PAGE } from "../support/limits-page.js";
import { scrape } from "../support/metrics.js";
import { assertRefused, refusals } from "../support/refusals.js";
import { Server, TOKEN } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

/** Sends `first`, and then a byte every few milliseconds. Returns all that the server says before it hangs up. */
async function trickle(server, first) {
  const socket = connect(new URL(server.url).port, "127.0.0.1");
  onCleanup(server.owner, () => socket.destroy());
  let said = "";
  socket.on("data", (text) => (said += text)).on("error", () => {});
  socket.write(first);
  const timer = setInterval(() => socket.write("x"), 20);
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await withPatience("the server to hang up", closed).finally(() => clearInterval(timer));
  return said;
}

test("docs/limits.md has every limit of the server, as the code has it", async (t) => {
  const { limits, page } = await expectedPage(t);
  const defined = readFileSync(join(SOURCE, "server/base/limits.h"), "utf8").match(/(?<=^#define LIMIT_)\w+/gm);
  assert.deepEqual(
    limits.map((limit) => limit.name.toUpperCase()),
    defined,
  );
  for (const { name, description, beyond } of limits)
    assert.ok(description && beyond, `LIMIT_${name.toUpperCase()} needs a comment: what | what happens at it`);
  assert.equal(readFileSync(PAGE, "utf8"), page, "run node tests/support/limits-page.js");
});

test("docs/limits.md gives a process's limits as the agent's headers have them", () => {
  const page = readFileSync(PAGE, "utf8").split("\n## In a process")[1];
  const rows = [...page.matchAll(/^\| .* \| (.*) \| .* \| `(\w+)` in `(.*)` \|$/gm)];
  assert.ok(rows.length > 20);
  for (const [, stated, name, file] of rows) {
    const [, expression] = readFileSync(join(SOURCE, file), "utf8").match(`#define ${name} \\(?([\\w *]+)`);
    const factors = expression.split("*").map((word) => word.trim());
    const value = factors.reduce((all, word) => all * ({ KIB: 2 ** 10, MIB: 2 ** 20, GIB: 2 ** 30 }[word] ?? word), 1);
    const figure = stated.split(/; |, /)[0];
    assert.ok([amount(value, "count"), amount(value, "bytes")].includes(figure), `${name} is ${value}, not ${figure}`);
  }
});

test("a limit that is set is served as it is in force", async (t) => {
  const server = await Server.start(t, { args: ["--memory-budget", "64M", "--max-sessions", "7"] });
  const values = Object.fromEntries((await server.get("/v1/limits")).limits.map(({ name, value }) => [name, value]));
  assert.deepEqual([values.sessions, values.profile_bytes, values.connections], [7, 8 << 20, 128]);
});

test("a process over the limit is refused and unharmed, and gets in when there is room", async (t) => {
  const server = await Server.start(t, { args: ["--max-processes", "1"] });
  const first = await Actor.start(server, { name: "first" });
  await server.process("first");
  const second = await Actor.start(server, { name: "second", env: { RINGSIDE_CONNECT_TIMEOUT: "10ms" } });
  await waitFor("the refusal", () => /refused: there are 1 processes.*--max-processes/.test(server.child.errors));
  assert.ok((await refusals(server, "processes")) > 0);
  assert.equal((await server.request("GET", second.path)).status, 404);
  assert.equal(await second.do("emit", 0, 1), 0);
  first.kill("SIGKILL");
  await server.process("second");
});

test("a session over the limit is refused, until one is deleted", async (t) => {
  const server = await Server.start(t, { args: ["--max-sessions", "1"] });
  const session = await server.session();
  assertRefused(await server.request("POST", "/v1/sessions"), /1 sessions already.*--max-sessions/);
  assertRefused(await server.request("GET", "/v1/events"), /1 sessions already/);
  assert.equal(await refusals(server, "sessions"), 2);
  await server.expect("DELETE", session);
  await server.session();
});

test("a client over the limit is refused at once, but an operator can still look and delete", async (t) => {
  const server = await Server.start(t, { args: ["--max-connections", "2"] });
  const session = await server.session();
  const streams = [];
  // A connection has its place until the server has seen it close.
  for (const follow of [server.stream, server.webSocket])
    streams.push(await waitFor("a place", () => follow(`${session}/events`).catch(() => false)));
  const refusal = await server.request("GET", `${session}/events`);
  assertRefused(refusal, /2 connections already.*--max-connections/);
  assert.ok((await refusals(server, "connections")) > 0);
  await server.get("/healthz");
  await server.expect("DELETE", session);
  for (const stream of streams) assert.equal((await stream.all()).at(-1).reason, "deleted");
  await waitFor("a place", async () => (await server.request("POST", "/v1/sessions")).status === 201);
});

test("stalled downloads hold up further ones, but no scrape and no profile", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ wait: "1s" });
  await actor.do("emit", 0, 500_000);
  for (let count = 0; count < 64; count++)
    assert.equal((await server.stalledDownload(`${session}/trace?format=ndjson`)).statusCode, 200);
  assertRefused(await server.request("GET", `${session}/summary`), /64 downloads and queries/);
  await server.get("/metrics");
  await server.get(`${actor.path}/profile?seconds=0.01&mode=wall`);
  await server.get(`${actor.path}/stacks`);
});

test("a token that asks too often is told when to come back, and holds up no other", async (t) => {
  const folder = makeFolder(t);
  const tokens = join(folder, "tokens");
  writeFileSync(tokens, "another-token\n", { mode: 0o600 });
  const args = ["--max-request-rate", "1", "--read-token-file", tokens];
  const server = await Server.start(t, { folder, args });
  const refusal = await waitFor("a refusal", async () => {
    const reply = await server.request("GET", "/v1/server");
    return reply.status !== 200 && reply;
  });
  assertRefused(refusal, /more than 1 requests a second.*--max-request-rate/);
  assert.equal(refusal.headers["retry-after"], "1");
  const other = await server.request("GET", "/v1/server", undefined, { authorization: "Bearer another-token" });
  assert.equal(other.status, 200);
  for (let i = 0; i < 3; i++) await server.get("/healthz");
  await waitFor("its turn", async () => (await server.request("GET", "/v1/server")).status === 200);
});

test("a head or a body that trickles is cut off, and a quiet stream is not", async (t) => {
  const server = await Server.start(t, { args: ["--request-timeout", "300ms"] });
  // A request of the test's own may be too slow as well, and is then made again.
  const stream = await waitFor("a stream", () => server.stream("/v1/events").catch(() => false));
  const start = `POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${TOKEN}\r\n`;
  const answers = await Promise.all(
    [`${start}X-Slow: `, `${start}Content-Length: 60000\r\n\r\n`].map((first) =>
      // A byte that crosses the answer resets the connection, and the answer may be lost.
      waitFor("an answer", () => trickle(server, first)),
    ),
  );
  for (const answer of answers) assert.match(answer, /^HTTP\/1.1 408 .*"detail":".*--request-timeout/s);
  await waitFor("each 408 to be counted as one", async () => {
    const series = await scrape(server).catch(() => new Map());
    const counted = series.get('ringside_http_requests_total{code="408"}');
    return counted >= 2 && counted === series.get('ringside_refusals_total{limit="request_time"}');
  });
  await (await Actor.start(server)).do("emit", 0, 1);
  await stream.find((record) => record.event === "numbered");
});

test("a client whose hang-up comes together with its last bytes gives up its place at once", async (t) => {
  const server = await Server.start(t, { args: ["--request-timeout", "10m"] });
  const head = (line) => `${line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${TOKEN}\r\n`;
  for (const [last, answer] of [
    [head("GET /healthz"), /^$/],
    [`${head("POST /v1/sessions")}Content-Length: 100\r\n\r\n{`, /^$/],
    [`${head("POST /v1/recordings")}Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n1`, /^$/],
    [`${head("GET /healthz")}\r\n`, /^HTTP\/1.1 200 /],
  ]) {
    await server.child.pause();
    const socket = connect(new URL(server.url).port, "127.0.0.1").end(last);
    onCleanup(t, () => socket.destroy());
    await once(socket, "finish");
    server.child.kill("SIGCONT");
    assert.match((await withPatience("the server to hang up", socket.toArray())).join(""), answer);
  }
});

test("a head, JSON and a WebSocket frame are taken up to their limits", async (t) => {
  const server = await Server.start(t);
  const head = await waitFor("an answer", () => trickle(server, `GET / HTTP/1.1\r\nX-Long: ${"x".repeat(140_000)}`));
  assert.match(head, /^HTTP\/1.1 431 /);

  const nested = (depth) => server.request("POST", "/v1/sessions", `${"[".repeat(depth)}${"]".repeat(depth)}`);
  assertRefused(await nested(16), /an object/, 400);
  assertRefused(await nested(17), /nested more than 16 deep/, 400);

  const { transport, closed } = await server.webSocket("/v1/events");
  transport.send(Buffer.alloc(65536));
  transport.ping();
  await withPatience("a pong", once(transport, "pong"));
  transport.send(Buffer.alloc(65537));
  assert.equal(await withPatience("the close", closed), 1009);
});

test("a process with too many schemas is told so, and those that it has are read", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  const count = await actor.do("define-many");
  assert.ok(count > 16_300 && count <= 16_368, `${count} types`);
  const [event] = eventsOf(await server.finish(session));
  assert.equal(event.event, `e${count - 1}`);
});

test("an exited process is forgotten in time, and its events stay readable", async (t) => {
  const server = await Server.start(t, { args: ["--keep-exited", "100ms"] });
  const session = await server.session();
  const [leaver, stayer] = await Promise.all([Actor.start(server), Actor.start(server)]);
  await leaver.do("emit", 0, 3);
  leaver.kill("SIGKILL");
  await waitFor("it to be forgotten", async () => (await server.request("GET", leaver.path)).status === 404);
  assert.equal((await server.get(stayer.path)).state, "running");
  assert.equal(eventsOf(await server.finish(session)).length, 3);
});

test("only the processes that exited last are kept", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { env: { RINGSIDE_BUFFER: "256K" } });
  await server.session();
  await actor.do("emit", 0, 1);
  const oldest = await actor.do("fork", 1);
  await server.exited(oldest);
  for (let i = 0; i < 256; i++) await actor.do("fork", 1);
  await waitFor("the first to go", async () => (await server.request("GET", `/v1/processes/${oldest}`)).status === 404);
  assert.equal((await server.get("/v1/processes")).processes.length, 1 + 256);
});

test("a pid that has called exec means its last program, and fork and exec leave one entry", async (t) => {
  const server = await Server.start(t);
  await server.session();
  const actor = await Actor.start(server);
  const child = await actor.do("fork-exec", 2);
  assert.equal((await server.process(child, ({ state, events }) => state === "exited" && events > 0)).events, 2);
  const entries = async (pid) => (await server.get("/v1/processes")).processes.filter((entry) => entry.pid === pid);
  assert.equal((await entries(child)).length, 1);

  await actor.do("emit", 0, 1);
  await actor.do("exec");
  await actor.do("emit", 0, 5);
  actor.kill("SIGKILL");
  assert.equal((await server.exited(actor.pid)).events, 5);
  assert.equal((await entries(actor.pid)).length, 2);
});
