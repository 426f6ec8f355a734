// SIGHUP reads the config file again.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "node:tls";
import { Actor } from "../support/actor.js";
import { makeFolder, output, RINGSIDE, waitFor } from "../support/children.js";
import { audited, auditOf, bearer, makeCertificate } from "../support/security.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

/** The server gets `reload(text)`, which returns the reload's audit line, and `logged(pattern)`. */
async function start(t, text, { folder = makeFolder(t), args = [], ...options } = {}) {
  const path = join(folder, "ringside.conf");
  writeFileSync(path, text);
  const server = await Server.start(t, { folder, args: ["--config", path, ...args], ...options });
  server.reload = (changed) => {
    const before = auditOf(server).length;
    writeFileSync(path, changed);
    server.child.kill("SIGHUP");
    return audited(server, { action: "reloadConfig" }, before);
  };
  server.logged = (pattern) => waitFor(`the log to say ${pattern}`, () => pattern.test(server.child.errors));
  return server;
}

const statusOf = async (server, headers) =>
  (await server.request("GET", "/v1/server", undefined, { ...server.headers, ...headers })).status;

function writeToken(folder, token) {
  writeFileSync(join(folder, token), token);
  return join(folder, token);
}

test("hosts, origins, tokens, limits and the log level change live", async (t) => {
  const folder = makeFolder(t);
  const textFor = (name, quota) => `[server]
    allow_host = ${name}.example
    allow_origin = https://${name}.example.org
    read_token_file = ${writeToken(folder, name)}
    quota = ${quota}\n`;
  const server = await start(t, textFor("old", "1M"), { folder });
  const accessOf = async (name) => [
    await statusOf(server, { host: `${name}.example` }),
    await statusOf(server, { origin: `https://${name}.example.org` }),
    await statusOf(server, bearer(name)),
  ];
  assert.deepEqual([await accessOf("old"), await accessOf("new")].flat(), [200, 200, 200, 403, 403, 401]);

  const { outcome, changes } = await server.reload(`${textFor("new", "2M")}log_level = error`);
  assert.deepEqual([outcome, changes], ["done", "quota, log_level, read_token_file, allow_host, allow_origin"]);
  assert.deepEqual([await accessOf("old"), await accessOf("new")].flat(), [403, 403, 401, 200, 200, 200]);
  assert.match(await server.get("/metrics"), /^ringside_recordings_quota_bytes 2097152$/m);
  assert.doesNotMatch(server.child.errors, /info: reloaded/);

  writeFileSync(join(folder, "new"), "newer");
  assert.equal(await statusOf(server, bearer("newer")), 200, "the new file is the one that is watched");
  await server.reload("");
  assert.equal(await statusOf(server, bearer("newer")), 401);
  await server.logged(/info: reloaded: quota, log_level/);
});

test("the generated token is in force only while there is no admin's", async (t) => {
  const server = await start(t, "", { env: { RINGSIDE_TOKEN: "" } });
  const generated = (await output(t, RINGSIDE, ["token"], { env: server.env })).trim();
  const statuses = async () => [await statusOf(server, bearer(generated)), await statusOf(server, bearer("admin"))];
  await server.reload(`[server]\ntoken_file = ${writeToken(server.folder, "admin")}`);
  assert.deepEqual(await statuses(), [401, 200]);
  await server.reload("");
  assert.deepEqual(await statuses(), [200, 401]);
});

test("what needs a restart is named and stays, and a flag still wins", async (t) => {
  const server = await start(t, "", { args: ["--quota", "1M"] });
  const text = `[server]\nno_auth = true\ndata_dir = ${server.folder}/other\nquota = 2M\nallow_host = a.example`;
  assert.equal((await server.reload(text)).changes, "allow_host");
  await server.logged(/warning: a restart is needed to change data_dir, no_auth\n/);
  assert.equal(await statusOf(server, bearer("wrong")), 401);
});

test("a bad file changes nothing, and says why", async (t) => {
  const server = await start(t, "[server]\nallow_host = old.example\n[session flight]");
  await server.post("/v1/triggers", '{"name":"taken","when":{"process":"exit"},"then":[{"snapshot":"flight"}]}');
  for (const [rest, cause] of [
    ["quota = plenty", /line 3: quota: "plenty" is not a size/],
    ["token_file = /no/such", /line 3: token_file: cannot read \/no\/such/],
    ["pyroscope = nowhere", /line 3: pyroscope: url: /],
    ["max_sessions = 1\n[session other]", /line 4: max_sessions allows 1 sessions/],
    ["[session other]\nlevel = loud", /line 4: level: "loud"/],
    ["[trigger taken]\nwhen = exit\nrecord = 1s", /line 3: a client has made a trigger "taken"/],
  ]) {
    const { outcome, changes, detail } = await server.reload(`[server]\nallow_host = new.example\n${rest}`);
    assert.deepEqual([outcome, changes], ["failed", null]);
    assert.match(detail, cause);
    await server.logged(new RegExp(`error: the settings stay as they were: .*${cause.source}`));
    assert.equal(await statusOf(server, { host: "old.example" }), 200);
    assert.equal((await server.get("/v1/sessions/flight")).state, "running");
  }
});

test("standing orders follow the file, and unchanged ones are not disturbed", async (t) => {
  const trigger = (name, session) => `[trigger ${name}]\nwhen = exit\nsnapshot = ${session}\n`;
  const sessions = "[session kept]\nprocess = actor\n[session changed]\nstore = file\n[session dropped]\n";
  const server = await start(t, sessions + trigger("same", "kept") + trigger("gone", "dropped"));
  const idsOf = (...paths) => Promise.all(paths.map(async (path) => (await server.get(`/v1/${path}`)).id));
  const before = await idsOf("sessions/kept", "triggers/same", "sessions/changed");
  const actor = await Actor.start(server);
  await actor.do("emit", 0, 3);

  const text = `${trigger("same", "kept")}[session kept] # a note\nprocess=actor\n[session changed]\n`;
  const { changes } = await server.reload(text + trigger("fresh", "changed"));
  assert.equal(
    changes,
    "ended trigger gone, ended session changed, ended session dropped, started session changed, started trigger fresh",
  );
  const after = await idsOf("sessions/kept", "triggers/same", "sessions/changed");
  assert.deepEqual(
    after.map((id, i) => id === before[i]),
    [true, true, false],
  );
  const numbersIn = async (session) =>
    eventsOf(await server.finish(`/v1/sessions/${session}`)).map((event) => event.fields.number);
  assert.deepEqual(await numbersIn("dropped"), [0, 1, 2]);
  await actor.do("emit", 0, 2);
  assert.deepEqual(await numbersIn("kept"), [0, 1, 2, 0, 1]);

  await server.expect("DELETE", "/v1/triggers/same");
  assert.equal((await server.reload(text + trigger("fresh", "changed"))).changes, "started trigger same");
});

test("a trigger that watches events counts as a session, until the file no longer has it", async (t) => {
  const trigger = (name, when) => `[trigger ${name}]\nwhen = ${when}\nrecord = 1s\n`;
  const limit = "[server]\nmax_sessions = 1\n";
  const server = await start(t, limit + trigger("first", "event"));
  const { changes, detail } = await server.reload(limit + trigger("second", "event") + trigger("third", "event"));
  assert.equal(changes, null);
  assert.match(detail, /line 6: max_sessions allows 1 sessions/);
  for (const rest of [trigger("first", "event"), trigger("second", "event"), `${trigger("last", "exit")}[session one]`])
    assert.equal((await server.reload(limit + rest)).outcome, "done");
});

test("the push is replaced only if its options change", async (t) => {
  const text = "[server]\npyroscope = http://127.0.0.1:1\npyroscope_process = nobody\n";
  const server = await start(t, text);
  const pushes = async () => (await server.get("/v1/pushes")).pushes.map(({ id, interval }) => ({ id, interval }));
  const before = await pushes();
  await server.reload(`${text}quota = 1G`);
  assert.deepEqual(await pushes(), before);
  await server.reload(`${text}pyroscope_interval = 20s`);
  assert.deepEqual(
    (await pushes()).map((push) => push.interval),
    ["20s"],
  );
  await server.reload("");
  assert.deepEqual(await pushes(), []);
});

test("TLS moves to other files live, but ends only with a restart", async (t) => {
  const folder = makeFolder(t);
  const authority = await makeCertificate(t, folder, "authority");
  const textFor = async (name) => {
    const { certFile, keyFile } = await makeCertificate(t, folder, name, authority);
    return `[server]\ntls_cert = ${certFile}\ntls_key = ${keyFile}`;
  };
  const server = await start(t, await textFor("first"), { folder, tls: { ca: authority.cert } });
  const nameShown = () =>
    new Promise((resolve, reject) => {
      const socket = connect({ host: "127.0.0.1", port: new URL(server.url).port, ca: authority.cert }, () => {
        resolve(socket.getPeerCertificate().subject.CN);
        socket.destroy();
      }).on("error", reject);
    });
  await server.reload(await textFor("second"));
  assert.equal(await nameShown(), "second");
  await server.reload("");
  await server.logged(/a restart is needed to change tls_cert, tls_key\n/);
  assert.equal(await nameShown(), "second");
});

test("a file that came through a pipe is not taken for empty", async (t) => {
  const launcher = ["bash", "-c", 'exec "$@" --config <(echo "[session flight]")', "bash"];
  const server = await Server.start(t, { launcher });
  server.child.kill("SIGHUP");
  assert.match((await audited(server, { action: "reloadConfig", outcome: "failed" })).detail, /not a regular file/);
  assert.equal((await server.get("/v1/sessions/flight")).state, "running");
});
