// The server's log.
import assert from "node:assert/strict";
import { closeSync, constants, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { makeFolder, onCleanup, output, RINGSIDE, run, SOURCE } from "../support/children.js";
import { isolatedEnvironment, Server, TOKEN } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z/;
const AWKWARD = 'a"\\\n\x1b[2J%s\u2028é';
const AWKWARD_IN_LOG = 'a"\\  [2J%s é';
const linesOf = (text) => text.trimEnd().split("\n");

/** A server's whole log, with a warning about an awkward name and an audit line in it. */
async function logOf(t, args) {
  const server = await Server.start(t, { args });
  await Actor.start(server, { name: AWKWARD, env: { RINGSIDE_FORK: "bad" } });
  await server.session();
  await server.stop();
  return linesOf(server.child.errors);
}

test("a line has its time and level, and a user's text stays text", async (t) => {
  const lines = await logOf(t, []);
  for (const line of lines) assert.match(line, TIME);
  assert.deepEqual(
    lines.map((line) => line.split(" ")[1]),
    ["info:", "warning:", "audit:", "info:"],
  );
  assert.ok(lines[1].includes(`warning: ${AWKWARD_IN_LOG} (pid `), lines[1]);
});

test("in JSON every line is an object, and no level silences the audit trail", async (t) => {
  const [warning, audit, ...rest] = (await logOf(t, ["--log-format", "JSON", "--log-level", "warning"])).map((line) =>
    JSON.parse(line),
  );
  assert.deepEqual([Object.keys(warning), warning.level, rest], [["time", "level", "message"], "warning", []]);
  assert.ok(warning.message.startsWith(AWKWARD_IN_LOG), warning.message);
  assert.deepEqual([audit.level, audit.action, audit.outcome], ["audit", "createSession", "done"]);
  assert.ok(Math.abs(Date.parse(audit.time) - Date.now()) < 3600e3, audit.time);
});

test("a failure to start is a line of the log too", async (t) => {
  const { url } = await Server.start(t);
  const env = { ...isolatedEnvironment(makeFolder(t)), RINGSIDE_LOG_FORMAT: "json" };
  const { status, errors } = await run(t, RINGSIDE, ["serve", "--listen", new URL(url).host], { env });
  assert.deepEqual([status, JSON.parse(errors).level], [1, "critical"]);
});

test("a library's messages are logged with no part of a request, and repeats are counted", async (t) => {
  const server = await Server.start(t, { args: ["--log-level", "verbose", "--log-format", "json"] });
  const request = `POST /${TOKEN} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${TOKEN}\r\n\r\n`;
  const send = () =>
    new Promise((resolve) => {
      const socket = connect(new URL(server.url).port, "127.0.0.1", () => socket.write(request));
      socket
        .on("error", () => {})
        .on("close", resolve)
        .resume();
    });
  await Promise.all(Array.from({ length: 200 }, send));
  await server.stop();
  const lines = linesOf(server.child.errors)
    .map((line) => JSON.parse(line))
    .filter(({ message }) => message?.startsWith("libmicrohttpd: "));
  const total = lines.reduce((sum, { repeats = 0 }) => sum + 1 + repeats, 0);
  assert.ok(total >= 200 && total % 200 === 0, `${total} messages`);
  const span = Date.parse(lines.at(-1).time) - Date.parse(lines[0].time);
  assert.ok(lines.length <= 51 * (1 + Math.floor(span / 9900)), `${lines.length} lines in ${span} ms`);
  assert.ok(!server.child.errors.includes(TOKEN));
});

test("a log that nobody reads holds up neither requests, nor events, nor the exit", async (t) => {
  const folder = makeFolder(t);
  const path = join(folder, "pipe");
  await output(t, "mkfifo", [path]);
  const pipe = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  onCleanup(t, () => closeSync(pipe));
  assert.throws(() => {
    for (;;) writeSync(pipe, "\n".repeat(4096));
  }, /EAGAIN/);
  const errors = openSync(path, "w");
  const server = await Server.start(t, { folder, stdio: ["ignore", "pipe", errors] });
  closeSync(errors);

  const session = await server.session();
  const actor = await Actor.start(server, { env: { RINGSIDE_FORK: "bad" } });
  await actor.do("emit", 0, 100);
  assert.equal(eventsOf(await server.finish(session)).length, 100);
  await server.stop();
});

test("nothing in the server writes to standard error past the log", () => {
  const writers = readdirSync(join(SOURCE, "server"), { recursive: true }).filter(
    (path) =>
      /^(?!cli\/).*\.c$/.test(path) && /\bstderr\b|\bperror\(/.test(readFileSync(join(SOURCE, "server", path), "utf8")),
  );
  assert.deepEqual(writers, ["base/log.c"]);
});
