// Who may ask, and what bad requests get.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Server, TOKEN } from "../support/server.js";

function assertProblem(reply, status, detail) {
  assert.equal(reply.status, status, reply.text);
  assert.equal(reply.headers["content-type"], "application/problem+json");
  assert.equal(reply.json.status, status);
  assert.match(reply.json.detail, detail);
}

test("every route but the page and the probes needs the token", async (t) => {
  const server = await Server.start(t);
  const { paths } = await server.get("/openapi.json");
  for (const [path, operations] of Object.entries(paths)) {
    for (const method of Object.keys(operations)) {
      const reply = await server.request(method.toUpperCase(), path.replace(/{\w+}/g, "1"), undefined, {});
      assert.equal(reply.status, ["/healthz", "/readyz"].includes(path) ? 200 : 401, `${method} ${path}`);
    }
  }
  assert.equal((await server.request("GET", "/", undefined, {})).status, 200);
  assertProblem(await server.request("GET", "/no/such/route", undefined, {}), 401, /token/);
  server.headers = {};
  await assert.rejects(server.webSocket("/v1/events"), /401/);
});

test("the token may come as a bearer, a password or a cookie, and must be exact", async (t) => {
  const server = await Server.start(t);
  const status = async (headers) => (await server.request("GET", "/v1/processes", undefined, headers)).status;
  const basic = (text) => ({ authorization: `Basic ${Buffer.from(text).toString("base64")}` });
  assert.equal(await status(basic(`:${TOKEN}`)), 200);
  assert.equal(await status({ authorization: `bearer ${TOKEN}` }), 200);
  for (const wrong of ["", TOKEN.slice(0, -1), TOKEN + TOKEN, TOKEN.toUpperCase()]) {
    assert.equal(await status({ authorization: `Bearer ${wrong}` }), 401);
    assert.equal(await status(basic(`${TOKEN}:${wrong}`)), 401);
    assertProblem(await server.request("POST", "/v1/login", { token: wrong }, {}), 401, /wrong/);
  }

  for (const login of [
    await server.request("POST", "/v1/login"),
    await server.request("POST", "/v1/login", { token: TOKEN }, {}),
  ]) {
    const [cookie, ...attributes] = login.headers["set-cookie"][0].split("; ");
    assert.deepEqual(attributes, ["Path=/", "HttpOnly", "SameSite=Strict"]);
    assert.deepEqual([await status({ cookie }), await status({ cookie: `${cookie}0` })], [200, 401]);
  }
  assert.ok(!(server.child.output + server.child.errors).includes(TOKEN));
});

test("other names and other sites are refused, even with no token to steal", async (t) => {
  const server = await Server.start(t, { args: ["--no-auth", "--allow-host", "ringside.test"] });
  const ask = (headers) => server.request("POST", "/v1/sessions", "{}", headers);
  for (const host of ["localhost", "LOCALHOST:1", "[::1]:7464", "127.1.2.3", "ringside.test:80"])
    assert.equal((await ask({ host })).status, 201, host);
  for (const host of ["other.test", "localhost.other.test", "127.0.0.1.other.test", "localhost:1@other.test"])
    assertProblem(await ask({ host }), 403, /^Host/);

  for (const origin of [server.url, "https://ringside.test"]) assert.equal((await ask({ origin })).status, 201);
  for (const origin of ["null", "http://other.test", "http://127.0.0.1:1"])
    assertProblem(await ask({ origin }), 403, /^Origin/);
  assertProblem(await ask({ "sec-fetch-site": "cross-site" }), 403, /another site/);
  server.headers = { origin: "http://other.test" };
  await assert.rejects(server.webSocket("/v1/events"), /403/);
});

test("a bad session names its field, and creates nothing", async (t) => {
  const server = await Server.start(t);
  const cases = [
    ['{"process": ', /^body: not valid JSON at byte/],
    ["{} trailing", /^body: not valid JSON at byte 4/],
    ["[]", /^body: expected an object, found an array/],
    ["[".repeat(5000), /nested/],
    ['{"process": "a\\u0000b"}', /NUL/],
    ['{"name": "C:\\users\\bob"}', /^body: not valid JSON at byte 13/],
    ['{"name": "a\\u00e"}', /^body: not valid JSON at byte 12/],
    ['{"wait": "1s", "wait": "0ms"}', /^wait: the key stands twice/],
    [{ Process: "shop" }, /^Process: unknown key; use process, /],
    [{ process: 5 }, /^process: expected a string, found a number/],
    [{ process: "x".repeat(256) }, /^process: .* 255 bytes/],
    [{ providers: "Acme" }, /^providers: expected an array/],
    [{ providers: [] }, /^providers: give from 1 to 64/],
    [{ providers: Array(65).fill({}) }, /^providers: give from 1 to 64/],
    [{ providers: [{}, "Acme"] }, /^providers\[1\]: expected an object/],
    [{ providers: [{ level: "loud" }] }, /^providers\[0\]\.level: "loud" is not a level; use critical, /],
    [{ providers: [{ level: 6 }] }, /^providers\[0\]\.level/],
    [{ providers: [{ level: true }] }, /^providers\[0\]\.level: expected a string/],
    [{ providers: [{ keywords: 2 ** 60 }] }, /^providers\[0\]\.keywords/],
    [{ providers: [{ keywords: "0x10000000000000000" }] }, /^providers\[0\]\.keywords/],
    [{ providers: [{ where: "total > 1" }] }, /^providers\[0\]\.where: unknown key/],
    [{ store: "tape" }, /^store: "tape"/],
    [{ max_bytes: -1 }, /^max_bytes/],
    [{ max_bytes: 1e15 }, /^max_bytes/],
    [{ wait: "2s" }, /^wait: .* at most 1s/],
    [{ duration: 30 }, /^duration: expected a string with a unit/],
    [{ rundown: "twice" }, /^rundown: .* use none, start, end or both/],
  ];
  for (const [body, detail] of cases) assertProblem(await server.request("POST", "/v1/sessions", body), 400, detail);
  assert.deepEqual(await server.get("/v1/sessions"), { sessions: [] });

  const typed = '\ufeff{\r\n "rundown": "NONE", "duration": null, "max_bytes": "1 MiB"\r\n}\r\n';
  const { rundown, max_bytes } = await server.post("/v1/sessions", typed);
  assert.deepEqual([rundown, max_bytes], ["none", 1 << 20]);
});

test("a bad path or parameter names its cause", async (t) => {
  const server = await Server.start(t);
  const { path } = await Actor.start(server);
  const session = await server.session();
  const cases = [
    ["/v1/nothing", 404, /no route/],
    ["/v1/processes/nobody", 404, /^process: .*"nobody"/],
    ["/v1/processes/a%00b", 400, /NUL/],
    ["/v1/sessions/none", 404, /^session/],
    [`${session}/stop`, 405, /use POST/],
    [`${session}/events?after=-1`, 400, /^after/],
    [`${session}/events?after=1&after=2`, 400, /^after: .* twice/],
    [`${session}/events?follow=maybe`, 400, /^follow/],
    ["/v1/events?levle=info", 400, /^levle: unknown parameter; this route takes process, /],
    ["/v1/events?level=loud", 400, /^level: "loud"/],
    [`${path}/symbols?limit=0`, 400, /^limit/],
    [`${path}/symbols?after=x`, 400, /^after/],
    [`${path}/symbols?follow=true&limit=1`, 400, /^limit/],
    [`${path}/symbols/1234`, 400, /^address: "1234"/],
    [`${path}/symbols/0x1?at=yesterday`, 400, /^at: "yesterday"/],
    [`${path}/symbols/0x1`, 404, /^address: no code is known at 0x1$/],
    [`${path}/perfmap?stubs=all`, 400, /^stubs/],
  ];
  for (const [url, status, detail] of cases) assertProblem(await server.request("GET", url), status, detail);

  const bodies = [
    [{}, /^addresses: expected an array/],
    [{ addresses: ["0x1", "zebra"] }, /^addresses\[1\]: "zebra"/],
    [{ addresses: [4096] }, /^addresses\[0\]: expected a string/],
    [{ addresses: ["0x1"], times: [] }, /^times/],
    [{ addresses: ["0x1"], times: ["noon"] }, /^times\[0\]/],
    [{ addresses: Array(1000001).fill("") }, /^addresses: there are more than 1000000/],
  ];
  for (const [body, detail] of bodies)
    assertProblem(await server.request("POST", `${path}/symbols/resolve`, body), 400, detail);
});

test("an oversized body gets a 413, whether or not it says how long it is", async (t) => {
  const server = await Server.start(t);
  const body = Buffer.alloc(20 << 20, " ");
  assertProblem(await server.request("POST", "/v1/sessions", body), 413, /^body: .* 65536 bytes/);
  const chunked = { ...server.headers, "transfer-encoding": "chunked" };
  assertProblem(await server.request("POST", "/v1/sessions", body, chunked), 413, /^body/);
});

test("sessions have a limit, and deleting one makes room", async (t) => {
  const server = await Server.start(t);
  let last;
  for (let i = 0; i < 1024; i++) last = await server.session();
  assertProblem(await server.request("POST", "/v1/sessions"), 429, /1024 sessions/);
  await server.expect("DELETE", last);
  await server.session();
});
