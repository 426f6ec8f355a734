// TLS, its reloading, and certificates of clients.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect as connectPlainly } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import { Actor } from "../support/actor.js";
import { makeFolder, onCleanup, output, RINGSIDE, run, waitFor, withPatience } from "../support/children.js";
import { descriptorsOf } from "../support/proc.js";
import { audited, auditOf, bearer, makeCertificate, replaceFile } from "../support/security.js";
import { isolatedEnvironment, Server, TOKEN } from "../support/server.js";
import { eventsOf, totalOf } from "../support/stream.js";

async function startWithTls(t, { wantsCertificates = false, args = [] } = {}) {
  const folder = makeFolder(t);
  const authority = await makeCertificate(t, folder, "authority");
  const own = await makeCertificate(t, folder, "first", authority);
  const flags = ["--tls-cert", own.certFile, "--tls-key", own.keyFile, ...args];
  if (wantsCertificates) flags.push("--tls-client-ca", authority.certFile);
  const server = await Server.start(t, { folder, args: flags, tls: { ca: authority.cert } });
  return { server, folder, authority, own, port: Number(new URL(server.url).port) };
}

async function shakeHands(server, options) {
  const socket = connect({ host: "127.0.0.1", port: Number(new URL(server.url).port), ...server.tls, ...options });
  try {
    await withPatience("a handshake", once(socket, "secureConnect"));
    return { name: socket.getPeerCertificate().subject.CN, version: socket.getProtocol() };
  } finally {
    socket.destroy();
  }
}

const descriptorCount = (server) => descriptorsOf(server.child.pid).length;

test("TLS carries requests, streams and WebSockets whole, also to readers that pause", async (t) => {
  const { server } = await startWithTls(t);
  assert.match(server.url, /^https:/);
  const actor = await Actor.start(server);
  const session = await server.session({ wait: "1s" });
  const streams = [await server.stream(`${session}/events`), await server.webSocket(`${session}/events`)];
  for (const stream of streams) stream.transport.pause();
  await actor.do("emit", 0, 50_000);
  await server.post(`${session}/stop`);
  for (const stream of streams) {
    stream.transport.resume();
    const records = await stream.all();
    assert.equal(eventsOf(records).length + totalOf(records, "lost"), 50_000);
    assert.ok(records.slice(0, -1).every((record, index) => record.seq === index + 1));
    assert.equal(records.at(-1).reason, "stopped");
  }

  assert.equal((await server.resolve(actor.pid, Array(20_000).fill(1))).length, 20_000);
  assert.equal((await server.request("POST", "/v1/sessions", Buffer.alloc(300_000, 32))).status, 413);
  const login = await server.request("POST", "/v1/login");
  assert.match(login.headers["set-cookie"][0], /; Secure$/);
  const plainOrigin = { ...server.headers, origin: server.url.replace("https", "http") };
  assert.equal((await server.request("GET", "/v1/server", undefined, plainOrigin)).status, 403);
});

test("the server sleeps while a handshake is half done and a reader takes nothing", async (t) => {
  const { server, port } = await startWithTls(t);
  const actor = await Actor.start(server);
  const session = await server.session({ wait: "1s" });
  await actor.do("emit", 0, 100_000);
  await server.post(`${session}/stop`);
  for (const open of [server.stream, server.webSocket]) (await open(`${session}/events`)).transport.pause();
  const halfDone = connectPlainly(port, "127.0.0.1");
  onCleanup(t, () => halfDone.destroy());
  halfDone.resume().write(Buffer.from([0x16, 3, 1]));

  const runTime = () => readFileSync(`/proc/${server.child.pid}/schedstat`, "utf8");
  const isAsleep = () => readFileSync(`/proc/${server.child.pid}/status`, "utf8").includes("State:\tS");
  await waitFor("the loop to rest", async () => {
    const before = runTime();
    await sleep(200);
    return isAsleep() && runTime() === before;
  });
  assert.ok(!halfDone.destroyed, "it rested only once the handshake had timed out");
});

test("a client that leaves takes its session and descriptors with it, and a shutdown ends streams whole", async (t) => {
  const { server } = await startWithTls(t);
  const before = descriptorCount(server);
  for (const open of [server.stream, server.webSocket]) (await open("/v1/events")).close();
  await waitFor("the sessions to go", async () => (await server.get("/v1/sessions")).sessions.length === 0);
  await waitFor("the descriptors to close", () => descriptorCount(server) <= before);

  const streams = [await server.stream("/v1/events"), await server.webSocket("/v1/events")];
  await server.stop();
  for (const stream of streams) assert.equal((await stream.all()).at(-1).reason, "shutdown");
});

test("plain HTTP is told why, old versions are refused, and silent connections keep nobody out", async (t) => {
  const { server, port } = await startWithTls(t);
  const plain = await output(t, "curl", ["-s", "--noproxy", "*", `http://127.0.0.1:${port}/healthz`]);
  assert.match(JSON.parse(plain).detail, /use https/);
  for (const version of ["TLSv1.2", "TLSv1.3"])
    assert.equal((await shakeHands(server, { maxVersion: version })).version, version);
  const old = { minVersion: "TLSv1", maxVersion: "TLSv1.1", ciphers: "DEFAULT@SECLEVEL=0" };
  await assert.rejects(shakeHands(server, old), /alert/);

  let closed = 0;
  for (let i = 0; i < 300; i++) {
    const socket = connectPlainly(port, "127.0.0.1").on("close", () => closed++);
    onCleanup(t, () => socket.destroy());
    await once(socket.resume(), "connect");
  }
  assert.equal((await server.get("/healthz")).status, "ok");
  await waitFor("the oldest to make room", () => closed >= 300 - 256);
  await audited(server, { action: "connectClient", detail: "There are too many handshakes at once." });
  await waitFor("the others to time out", () => closed === 300);
});

test("a new certificate is taken up once its key is there, and open streams go on", async (t) => {
  const { server, folder, authority, own } = await startWithTls(t);
  const actor = await Actor.start(server);
  const stream = await server.stream("/v1/events");
  const second = await makeCertificate(t, folder, "second", authority);

  replaceFile(own.certFile, second.cert);
  assert.match((await audited(server, { action: "reloadCertificates", outcome: "failed" })).detail, /do not match/);
  assert.equal((await shakeHands(server)).name, "first");
  writeFileSync(own.keyFile, second.key);
  await audited(server, { action: "reloadCertificates", outcome: "done" });
  assert.equal((await shakeHands(server)).name, "second");

  const seen = auditOf(server).length;
  server.child.kill("SIGHUP");
  await audited(server, { action: "reloadCertificates", outcome: "done" }, seen);
  await actor.do("emit", 0, 1);
  await stream.find((record) => record.type === "event");
  assert.ok(!server.child.errors.includes(second.key.toString().split("\n")[1]));
});

test("a client needs a certificate from the authority, made for clients, and the token too", async (t) => {
  const { server, folder, authority, own } = await startWithTls(t, { wantsCertificates: true });
  const other = await makeCertificate(t, folder, "other-authority");
  const stranger = await makeCertificate(t, folder, "stranger", other, "clientAuth");
  const operator = await makeCertificate(t, folder, "operator", authority, "clientAuth");
  const show = ({ cert, key }, maxVersion) => (server.tls = { ca: authority.cert, cert, key, maxVersion });
  for (const version of ["TLSv1.2", "TLSv1.3"]) {
    for (const refused of [{}, stranger, own]) {
      show(refused, version);
      await assert.rejects(server.get("/healthz"), /alert/);
    }
    show(operator, version);
    assert.equal((await server.request("GET", "/v1/server", undefined, bearer("wrong"))).status, 401);
    assert.equal((await server.get("/v1/server")).role, "admin");
  }
  await server.session();
  const line = await audited(server, { action: "createSession" });
  assert.equal(line.subject, "CN=operator,O=Test");
  assert.match(line.peer, /^127\.0\.0\.1:\d+$/);

  replaceFile(authority.certFile, other.cert);
  await audited(server, { action: "reloadCertificates", outcome: "done" });
  await assert.rejects(server.get("/healthz"), /alert/);
  show(stranger);
  await server.get("/healthz");
});

test("commands speak https with a private authority and a certificate, and say which is missing", async (t) => {
  const { server, folder, authority } = await startWithTls(t, { wantsCertificates: true });
  const operator = await makeCertificate(t, folder, "operator", authority, "clientAuth");
  await Actor.start(server, { name: "behind-tls" });
  const command = (args, env) => run(t, RINGSIDE, args, { env: { ...server.env, ...env } });
  const trust = ["--server-ca", authority.certFile];
  assert.match((await command(["ps"])).errors, /give --server-ca/);
  assert.match((await command(["ps", ...trust])).errors, /--client-cert/);
  assert.match((await command(["ps", "--server-ca", "/no/such.crt"])).errors, /--server-ca: cannot read \/no\/such/);
  const shown = ["--client-cert", operator.certFile, "--client-key", operator.keyFile];
  assert.match((await command(["ps", ...trust, ...shown])).output, /behind-tls/);

  const [both, tokens] = [join(folder, "operator.pem"), join(folder, "tokens")];
  writeFileSync(both, Buffer.concat([operator.key, operator.cert]));
  writeFileSync(tokens, `# ours\n${TOKEN} operator\n`);
  const env = {
    RINGSIDE_SERVER_CA: authority.certFile,
    RINGSIDE_CLIENT_CERT: both,
    RINGSIDE_TOKEN: "",
    RINGSIDE_TOKEN_FILE: tokens,
  };
  const recording = join(folder, "over-tls.ringside");
  const recorded = await command(["record", "behind-tls", "--duration", "50ms", "-o", recording], env);
  assert.equal(recorded.status, 0, recorded.errors);
  assert.ok(readFileSync(recording).length > 0);

  const demo = server.spawn(RINGSIDE, ["demo"], { env });
  onCleanup(t, () => {
    demo.kill("SIGINT");
    return demo.wait();
  });
  const [, curl] = await waitFor("demo's lines", () => demo.output.match(/Dashboard: https:.*?(curl [^\n]*)\n/s));
  assert.match(await output(t, "sh", ["-c", curl], { env: { no_proxy: "*" } }), /behind-tls/);
});

test("options of access that cannot be met stop the server, and name their cause", async (t) => {
  const folder = makeFolder(t);
  const [one, two] = [await makeCertificate(t, folder, "one"), await makeCertificate(t, folder, "two")];
  const pair = ["--tls-cert", one.certFile, "--tls-key", one.keyFile];
  const tokens = join(folder, "tokens");
  writeFileSync(tokens, "fine\nsecret-word a name\n");
  for (const [args, cause] of [
    [["--tls-key", one.keyFile], /--tls-key: it needs --tls-cert/],
    [["--tls-client-ca", one.certFile], /--tls-client-ca: it needs --tls-cert/],
    [["--tls-cert", one.certFile], /not a certificate and its unencrypted key/],
    [["--tls-cert", one.certFile, "--tls-key", two.keyFile], /do not match/],
    [["--tls-cert", folder], /--tls-cert: .* is not a regular file/],
    [[...pair, "--tls-client-ca", one.keyFile], /holds no certificate/],
    [[...pair, "--listen", `unix:${folder}/http.sock`], /TLS is for HOST:PORT/],
    [["--token-file", join(folder, "none")], /--token-file: cannot read/],
    [["--read-token-file", tokens], /--read-token-file: .*tokens:2: a line is a token/],
    [["--read-token-file", tokens, "--no-auth"], /everybody is an admin/],
    [["--allow-user", "no-such-user"], /not a uid or the name/],
    ...["*", "null", "https://a.test/", "https://a.test:443", "a.test"].map((origin) => [
      ["--allow-origin", origin],
      /--allow-origin: give a site/,
    ]),
  ]) {
    const { status, errors } = await run(t, RINGSIDE, ["serve", "--listen", "127.0.0.1:0", ...args], {
      env: isolatedEnvironment(folder),
    });
    assert.equal(status, 64, errors);
    assert.match(errors, cause);
    assert.doesNotMatch(errors, /secret-word/);
  }
});
