// Token files, roles, other sites and the audit trail.
import assert from "node:assert/strict";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, renameSync, rmSync, symlinkSync, writeFileSync, writeSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { makeFolder, RINGSIDE, run, waitFor, withPatience } from "../support/children.js";
import { audited, auditOf, bearer, replaceFile } from "../support/security.js";
import { Server } from "../support/server.js";

const [ADMIN, READER, OTHER_READER] = ["secret-of-admin", "secret-of-reader", "secret-of-other"];
const LEASED = { idle_timeout: "2m" };

async function startWithFiles(t, { folder = makeFolder(t), args = [], prepare } = {}) {
  const [admins, readers] = [join(folder, "admins"), join(folder, "readers")];
  if (prepare) prepare(admins);
  else writeFileSync(admins, `\ufeff# Who is on call\r\n\r\n  ${ADMIN}\toperator\r\n`);
  writeFileSync(readers, `${READER} scraper\n${OTHER_READER}`);
  const flags = ["--token-file", admins, "--read-token-file", readers, ...args];
  const server = await Server.start(t, { folder, args: flags, env: { RINGSIDE_TOKEN: "" } });
  server.headers = bearer(ADMIN);
  const as = (token) => (method, path, body) => server.request(method, path, body, bearer(token));
  const roleOf = async (token) => (await as(token)("GET", "/v1/server")).json.role;
  return { server, admins, readers, as, roleOf };
}

const cookieOf = async (server, token) =>
  (await server.request("POST", "/v1/login", { token }, {})).headers["set-cookie"][0].split(";")[0];

function assertRefused(reply, cause, status = 403) {
  assert.equal(reply.status, status, reply.text);
  assert.match(reply.json.detail, cause);
}

test("a new token works as soon as its file is written, and the old one until then", async (t) => {
  const { server, admins, roleOf } = await startWithFiles(t);
  assert.deepEqual([await roleOf(ADMIN), await roleOf(READER), await roleOf("#")], ["admin", "read_only", undefined]);
  for (let round = 0; round < 20; round++) {
    (round % 2 ? replaceFile : writeFileSync)(admins, `token-${round}\n`);
    assert.equal(await roleOf(`token-${round}`), "admin");
    assert.equal(await roleOf(`token-${round - 1}`), undefined);
  }

  const slowWriter = openSync(admins, "w");
  assert.deepEqual([await roleOf("later"), await roleOf("token-19")], [undefined, "admin"]);
  writeSync(slowWriter, "later\n");
  closeSync(slowWriter);
  assert.equal(await roleOf("later"), "admin");

  for (const [content, cause] of [
    ["", /is empty/],
    ["good\nbad wo rds\n", /admins:2: /],
    ["#old name\n", /blank after the #/],
    [Buffer.from("good\n", "utf16le"), /not text/],
    [Array.from({ length: 257 }, (_, i) => `good${i}\n`).join(""), /at most 256/],
  ]) {
    replaceFile(admins, content);
    await waitFor(`the log to say ${cause}`, () => auditOf(server).some((line) => cause.test(line.detail)));
    assert.deepEqual([await roleOf("good"), await roleOf("later")], [undefined, "admin"]);
  }
  writeFileSync(admins, "");
  server.child.kill("SIGHUP");
  await audited(server, { action: "reloadTokens", outcome: "done", role: "admin", count: 0 });
  assert.deepEqual([await roleOf("later"), await roleOf(READER)], [undefined, "read_only"]);
});

test("a secret that Kubernetes replaces is followed", async (t) => {
  const folder = makeFolder(t);
  const publish = (version) => {
    mkdirSync(join(folder, `..${version}`));
    writeFileSync(join(folder, `..${version}/admins`), `token-${version}`);
    symlinkSync(`..${version}`, join(folder, "..data_tmp"));
    renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
    rmSync(join(folder, `..${version - 1}`), { recursive: true, force: true });
  };
  publish(1);
  const { roleOf } = await startWithFiles(t, { folder, prepare: (path) => symlinkSync("..data/admins", path) });
  for (const version of [2, 3]) {
    publish(version);
    assert.deepEqual([await roleOf(`token-${version}`), await roleOf(`token-${version - 1}`)], ["admin", undefined]);
  }
});

test("a withdrawn token loses its streams, its cookie and its unfinished requests, and others keep theirs", async (t) => {
  const { server, admins, readers, roleOf } = await startWithFiles(t);
  const actor = await Actor.start(server);
  const cookie = await cookieOf(server, READER);
  const open = async (headers) => {
    server.headers = headers;
    return [await server.stream("/v1/events"), await server.webSocket("/v1/events")];
  };
  const doomed = [...(await open(bearer(READER))), ...(await open({ cookie }))];
  const [kept, demoted] = [await open(bearer(OTHER_READER)), await open(bearer(ADMIN))];
  const unfinished = connect(Number(new URL(server.url).port), "127.0.0.1");
  const head = `Host: localhost\r\nAuthorization: Bearer ${READER}\r\nExpect: 100-continue\r\nContent-Length: 21`;
  unfinished.write(`POST /v1/sessions HTTP/1.1\r\n${head}\r\n\r\n`);
  await withPatience("100 Continue", once(unfinished, "data"));
  const closed = once(unfinished, "close");

  replaceFile(readers, `${OTHER_READER}\n`);
  for (const stream of doomed) assert.deepEqual(await stream.all(), []);
  await withPatience("the unfinished request to be cut off", closed);
  await audited(server, { action: "streamEvents", outcome: "withdrawn", token: "scraper" });
  await audited(server, { action: "createSession", outcome: "abandoned", token: "scraper" });
  assert.equal((await server.request("GET", "/v1/server", undefined, { cookie })).status, 401);
  await waitFor("their sessions to go", async () => (await server.get("/v1/sessions")).sessions.length === 4);

  replaceFile(admins, `${ADMIN}\nanother\n`);
  assert.equal(await roleOf("another"), "admin");
  await actor.do("emit", 0, 1);
  for (const stream of [...kept, ...demoted]) await stream.find((record) => record.type === "event");
  replaceFile(readers, `${OTHER_READER}\n${ADMIN}\n`);
  for (const stream of demoted) await stream.all();
  assert.equal(await roleOf(ADMIN), "read_only");
});

test("a read-only token is refused wherever the API says admin, and nowhere else", async (t) => {
  const { server, as } = await startWithFiles(t);
  const open = { read_only: [], admin: [] };
  for (const [path, operations] of Object.entries((await server.get("/openapi.json")).paths)) {
    for (const [method, { operationId, "x-role": role }] of Object.entries(operations)) {
      if (!role) continue;
      const query = operationId === "streamEvents" ? "?duration=1ms" : "";
      const body = method === "get" || method === "delete" ? undefined : LEASED;
      const reply = await as(READER)(method.toUpperCase(), path.replace(/{\w+}/g, "none") + query, body);
      assert.equal(reply.status === 403, role === "admin", `${method} ${path}: ${reply.text}`);
      if ((method === "get") === (role === "admin")) open[role].push(operationId);
    }
  }
  assert.deepEqual(open.read_only.sort(), [
    ...["changeSession", "createSession", "deleteSession", "resolveAddresses", "resolveSessionAddresses"],
    "stopSession",
  ]);
  assert.deepEqual(open.admin.sort(), [
    ...["downloadCollection", "getExport", "getJitdump", "getPush", "getTrigger", "listExports", "listPushes"],
    "listTriggers",
  ]);
});

test("a read-only token has short-lived sessions of its own, and cannot touch those of others", async (t) => {
  const { server, as } = await startWithFiles(t);
  const [reader, other] = [as(READER), as(OTHER_READER)];
  const create = (body) => reader("POST", "/v1/sessions", body);
  assertRefused(await create({}), /^idle_timeout/);
  assertRefused(await create({ idle_timeout: "61m" }), /^idle_timeout/);
  assertRefused(await create({ ...LEASED, store: "file" }), /^store/);
  assertRefused(await create({ ...LEASED, wait: "1ms" }), /^wait/);
  assertRefused(await create({ ...LEASED, max_bytes: "65M" }), /^max_bytes/);

  const flight = await server.session({ name: "flight" });
  const own = (await create({ ...LEASED, name: "flight" })).headers.location;
  assert.equal(`/v1/sessions/${(await server.get("/v1/sessions/flight")).id}`, flight);
  const snapshot = `/v1/sessions/${(await server.post(`${own}/snapshot`)).id}`;
  const changes = (session) => [
    ["PATCH", session, { providers: [{ name: "Other" }] }],
    ["POST", `${session}/stop`],
    ["DELETE", session],
  ];
  for (const change of [...changes(flight), ...changes(snapshot)])
    assertRefused(await reader(...change), /it has started/);
  for (const change of changes(own)) assertRefused(await other(...change), /it has started/);
  assert.equal((await reader("GET", flight)).json.state, "running");
  for (const change of changes(own)) assert.ok((await reader(...change)).status < 300);

  for (let i = 0; i < 32; i++) assert.equal((await create(LEASED)).status, 201);
  assertRefused(await create(LEASED), /its 32 sessions/, 429);
  assertRefused(await reader("GET", "/v1/events"), /its 32 sessions/, 429);
  assert.equal((await other("POST", "/v1/sessions", LEASED)).status, 201);
});

test("the commands that only look work with a read-only token, and the others say why not", async (t) => {
  const { server } = await startWithFiles(t);
  await Actor.start(server);
  const command = (...args) =>
    run(t, RINGSIDE, args, { cwd: server.folder, env: { ...server.env, RINGSIDE_TOKEN: READER } });
  for (const args of [
    ["ps"],
    ["sessions"],
    ["tail", "--duration", "10ms"],
    ["profile", "actor", "--duration", "50ms"],
  ]) {
    const { status, errors } = await command(...args);
    assert.equal(status, 0, errors);
  }
  assert.match((await command("record", "actor", "--duration", "10ms")).errors, /the token is read-only/);
});

test("only a listed site gets a preflight and may read replies, and never by the cookie", async (t) => {
  const origin = "https://tools.test";
  const { server } = await startWithFiles(t, { args: ["--allow-origin", "https://Tools.test"] });
  const ask = (method, headers) => server.request(method, "/v1/sessions", undefined, headers);
  const preflight = { "access-control-request-method": "POST", "access-control-request-headers": "authorization" };
  const { status, headers } = await ask("OPTIONS", { origin, ...preflight });
  assert.deepEqual([status, headers["access-control-allow-origin"], headers.vary], [204, origin, "Origin"]);
  assert.match(headers["access-control-allow-headers"], /Authorization/);
  assert.equal(headers["access-control-allow-credentials"], undefined);

  for (const [credential, expected] of [
    [server.headers, 200],
    [{ cookie: await cookieOf(server, ADMIN) }, 401],
  ]) {
    const reply = await ask("GET", { origin, ...credential });
    assert.deepEqual([reply.status, reply.headers["access-control-allow-origin"]], [expected, origin]);
    // Some formats say only in a header that they are partial or uncertain.
    assert.equal(reply.headers["access-control-expose-headers"], "*");
  }
  for (const wrong of ["http://tools.test", "https://tools.test:8443", "https://tools.test.other.test", "null"]) {
    for (const method of ["OPTIONS", "GET"]) {
      const reply = await ask(method, { origin: wrong, ...preflight, ...server.headers });
      assert.deepEqual([reply.status, reply.headers["access-control-allow-origin"]], [403, undefined]);
    }
  }
});

test("each change leaves one line that says who, what and the outcome; a read leaves none", async (t) => {
  const { server, as } = await startWithFiles(t);
  const session = await server.session({ name: 'a "name"' });
  const id = session.split("/").at(-1);
  await server.get("/v1/sessions");
  await as(OTHER_READER)("DELETE", session);
  await server.request("POST", "/v1/sessions", "{");
  await server.request("DELETE", "/v1/sessions/a%20%22name%22", undefined, {
    ...server.headers,
    "x-forwarded-for": "forged, 192.0.2.7",
  });
  await as("wrong")("POST", "/v1/triggers");
  await audited(server, { status: 401 });

  const lines = auditOf(server).map(({ time, peer, ...rest }) => {
    assert.ok(Date.parse(time) > 0 && /^127\.0\.0\.1:\d+$/.test(peer));
    return rest;
  });
  const create = { action: "createSession", method: "POST", path: "/v1/sessions", role: "admin", token: "operator" };
  const remove = { ...create, action: "deleteSession", method: "DELETE" };
  assert.deepEqual(lines, [
    { ...create, outcome: "done", status: 201, created: session, session: id },
    { ...remove, outcome: "refused", status: 403, path: "/v1/sessions/{session}", role: "read_only", token: "line 2" },
    { ...create, outcome: "failed", status: 400 },
    { ...remove, outcome: "done", status: 204, path: '/v1/sessions/a "name"', session: id, forwarded_for: "192.0.2.7" },
    {
      ...create,
      action: "createTrigger",
      outcome: "refused",
      status: 401,
      path: "/v1/triggers",
      role: null,
      token: null,
    },
  ]);
});

test("a host cannot write an audit line by its name", async (t) => {
  const { server } = await startWithFiles(t);
  for (const name of ['audit: {"a":1}', '\nringside audit: {"a":1}'])
    await Actor.start(server, { name, env: { RINGSIDE_FORK: "bad" } });
  await waitFor("their warnings", () => server.child.errors.match(/RINGSIDE_FORK/g)?.length === 2);
  assert.deepEqual(auditOf(server), []);
});

test("strangers cannot flood the audit trail, and what is left out is counted", async (t) => {
  const { server, as } = await startWithFiles(t);
  await Promise.all(Array.from({ length: 200 }, () => as("wrong")("GET", "/v1/server")));
  await server.session();
  await audited(server, { action: "createSession" });
  const refusals = () => auditOf(server).filter((line) => line.outcome === "refused");
  await waitFor("all to be accounted for", () => refusals().reduce((sum, line) => sum + (line.count ?? 1), 0) === 200);
  assert.ok(refusals().length < 200);
});

test("no credential reaches the log, wherever a client puts it", async (t) => {
  const { server, admins, as } = await startWithFiles(t);
  const cookie = await cookieOf(server, ADMIN);
  const basic = Buffer.from(`${ADMIN}:${ADMIN}`).toString("base64");
  const sink = server.url.replace("//", "//user:secret-password@");
  const target = { url: `${sink}/secret-path?key=secret-query`, headers: { "X-Key": "secret-header" } };
  for (const headers of [
    { cookie },
    { authorization: `Basic ${basic}` },
    bearer("secret-wrong"),
    { authorization: ADMIN },
  ]) {
    const all = { ...headers, "x-forwarded-for": ADMIN, "user-agent": ADMIN };
    for (const path of [`/v1/sessions/${ADMIN}`, `/v1/sessions/x?token=${ADMIN}`, `/${ADMIN}`])
      await server.request("DELETE", path, undefined, all);
    await server.request("POST", "/v1/sessions", { [ADMIN]: ADMIN }, all);
  }
  await server.request("POST", "/v1/login", { token: "secret-wrong" }, { origin: `http://${ADMIN}` });
  await as(ADMIN)(ADMIN.toUpperCase(), "/v1/server");
  await server.post("/v1/pushes", target);
  await server.post("/v1/triggers", `{"when":{"process":"start"},"then":[{"webhook":${JSON.stringify(target)}}]}`);
  await Actor.start(server);
  await waitFor("the trigger to fire", () => server.child.errors.includes(" fired"));
  await audited(server, { action: "createTrigger", outcome: "done" });
  assert.match((await audited(server, { action: "createPush" })).created, /^\/v1\/pushes\/./);
  replaceFile(admins, "secret-new with too many words\n");
  await audited(server, { action: "reloadTokens", outcome: "failed" });
  await server.stop();

  const log = server.child.output + server.child.errors;
  assert.doesNotMatch(log, /secret-/i);
  for (const credential of [basic, cookie.split("=")[1]]) assert.ok(!log.includes(credential));
  assert.ok(!cookie.includes(Buffer.from(ADMIN).toString("hex")), "the cookie does not hold the token");
});

test("a file of tokens reads the same with any line ends and pasted blanks", async (t) => {
  const path = join(makeFolder(t), "admins");
  writeFileSync(path, "# A note\rfirst\rsecond\u00a0ci\r\n\ufeffthird\n");
  const server = await Server.start(t, { args: ["--token-file", path] });
  for (const [token, name] of Object.entries({ first: "line 2", second: "ci", third: "line 4" })) {
    assert.equal((await server.request("POST", "/v1/sessions", {}, bearer(token))).status, 201);
    await audited(server, { action: "createSession", token: name });
  }
});
