// Every test's replies are held against /openapi.json. Here: that it is valid, that no route escapes, and that it bites.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Validator } from "@seriousme/openapi-schema-validator";
import { Actor, BLOCK, STUB } from "../support/actor.js";
import { download } from "../support/recordings.js";
import { Server } from "../support/server.js";

const CODE = [
  "heap jit 0x1000 0x9000",
  "add-detailed 0 0x1000 method 1",
  `add 0 ${BLOCK} 0x2000 0 block`,
  `add 0 ${STUB} 0x2000 8 stub`,
];

test("/openapi.json is valid OpenAPI, and its names keep to one style", async (t) => {
  const document = await (await Server.start(t)).get("/openapi.json");
  assert.deepEqual(await new Validator().validate(structuredClone(document)), { valid: true });

  JSON.stringify(document, (key, value) => {
    for (const [name, schema] of key === "properties" ? Object.entries(value) : []) {
      assert.match(name, /^[a-z]+(_[a-z0-9]+)*$/);
      assert.doesNotMatch(name, /_(ms|us|seconds|kb|mb)$/, "measured time is in _ns, and memory in _bytes");
      if (name.endsWith("_at")) assert.match(JSON.stringify(schema), /schemas\/Time"/, name);
      if (name === "error") assert.match(JSON.stringify(schema.type), /string/, "an error is a sentence");
      if (name === "uncertain") assert.equal(schema.type, "boolean");
    }
    return value;
  });
});

test("every operation gives a success that is as /openapi.json says", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { first: [...CODE, "start"] });
  const unheard = `${server.url}/healthz`;
  const make = async (list, body, home = list) => `${home}/${(await server.post(list, body)).id}`;
  const getEach = async (path, endings) => {
    for (const ending of endings) await server.get(path + ending);
  };
  const lookAtCode = async (path) => {
    await getEach(path, ["/symbols", "/symbols/0x1012", "/providers", "/threads"]);
    await server.post(`${path}/symbols/resolve`, { addresses: ["0x1", "0x2000"] });
  };

  const session = await server.session({ max_bytes: 4096, profile: true });
  const actions = `[{"record": {"store": "memory"}}, {"webhook": "${unheard}"}]`;
  const made = [
    await make("/v1/triggers", `{"when": {"event": {"filter": "number"}}, "then": ${actions}}`),
    await make("/v1/triggers", `{"when": {"rate": {"above": 1}}, "then": ${actions}}`),
    await make("/v1/pushes", { url: unheard, process: "nobody" }),
    await make(`${session}/exports`, { url: unheard }),
    await make(`${actor.path}/collections`, {}, "/v1/collections"),
  ];
  for (const command of [["emit", 0, 1000], ["extremes"], ["no-schema"], ["write", "flat", 100000]])
    await actor.ask(...command);

  await server.get("/v1/limits");
  await getEach("", ["/healthz", "/readyz", "/metrics", "/openapi.json", "/debug/pprof/profile?seconds=0.01"]);
  await getEach("/v1/", ["server", "processes", "discovery", "pushes", "collections", "sessions", "triggers"]);
  await getEach("/v1/events?duration=1ms", ["", "&format=text"]);
  await server.post("/v1/login");
  await getEach(actor.path, ["", "/counters", "/stacks", "/heaps", "/perfmap", "/jitdump", "/pgo", "/pgo/profile"]);
  await getEach(`${actor.path}/profile?seconds=0.01&format=`, ["json", "speedscope", "folded", "pprof"]);
  for (const action of ["resume", "rundown"]) await server.post(`${actor.path}/${action}`);
  await lookAtCode(actor.path);

  await server.expect("PATCH", session, { providers: [{ filter: "nubmer", sample: 0.5, rate_limit: 5 }] });
  await lookAtCode(session);
  await getEach(session, ["", "/summary?field=u64&interval=1s", "/timeline", "/exports", "/profile?format=json"]);
  await getEach(`${session}/trace?format=`, ["ndjson", "csv", "text", "chrome", "perfetto"]);
  await server.post(`${session}/snapshot`);
  await server.post("/v1/recordings", await download(server, session));
  await server.finish(session);

  await server.post(`${made.at(-1)}/stop`);
  await server.get(`${made.at(-1)}/file`);
  for (const path of [...made, session]) for (const method of ["GET", "DELETE"]) await server.expect(method, path);
  const { pid } = server.spawn("sleep", ["1000"]);
  for (const status of [201, 200])
    assert.equal((await server.request("POST", "/v1/processes", { pid })).status, status);

  const unproven = server.api.operations.map((it) => it.operationId).filter((id) => !server.api.proven.has(id));
  assert.deepEqual(unproven, [], "each route needs a request in this test");
});

test("the check finds a member, a value, a status or a media type that is not documented", async (t) => {
  const server = await Server.start(t);
  const real = await server.request("GET", "/v1/server");
  const check = (change) => server.api.checkReply("GET", "/v1/server", { ...real, ...change });
  const withMembers = (members) => ({ text: JSON.stringify({ ...real.json, ...members }) });
  assert.equal(check({}), undefined);
  assert.match(check(withMembers({ extra: 1 })), /additional properties extra/);
  assert.match(check(withMembers({ version: undefined })), /required property 'version'/);
  assert.match(check(withMembers({ role: "king" })), /allowed values/);
  assert.match(check({ status: 202 }), /status is not documented/);
  assert.match(check({ status: 500 }), /application\/json is not documented/);
  assert.match(server.api.checkRecord({ type: "gap", count: "many" }), /count must be integer/);
});
