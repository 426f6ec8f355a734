// The commands that show and save what sessions take.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Child, closeOnCleanup, makeFolder, output, RINGSIDE, run, waitFor } from "../support/children.js";
import { isolatedEnvironment, Server } from "../support/server.js";
import { inTerminal } from "../support/terminal.js";

async function start(t) {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ name: "flight", rundown: "none" });
  await actor.do("emit", 1, 30);
  return { server, actor, session, env: server.env };
}

test("every command takes --json", async (t) => {
  const { commands } = JSON.parse(await output(t, RINGSIDE, ["completion", "--json"]));
  const leaves = commands.flatMap((command) => (command.commands.length ? command.commands : [command]));
  assert.deepEqual(
    leaves.filter(({ options }) => !options.some((option) => option.name === "json")).map(({ name }) => name),
    [],
  );

  const env = isolatedEnvironment(makeFolder(t));
  const server = new Child(t, RINGSIDE, ["serve", "--listen", "127.0.0.1:0", "--json"], { env });
  const { url, socket } = JSON.parse(await server.readLine());
  assert.equal(socket, env.RINGSIDE_SOCKET);
  assert.deepEqual(JSON.parse(await output(t, RINGSIDE, ["sessions", "--json", "--url", url], { env })), {
    sessions: [],
  });
  assert.deepEqual(JSON.parse(await output(t, RINGSIDE, ["token", "--json"], { env })), { token: env.RINGSIDE_TOKEN });
});

test("tail filters, follows a session from its last events, and warns of a name that is not there", async (t) => {
  const { server, actor, env } = await start(t);
  const numbersIn = (text) => [...text.matchAll(/number=(\d+)\n/g)].map((match) => Number(match[1]));
  const fresh = server.spawn(RINGSIDE, ["tail", "--filter", "number > 101 || nubmer == 1", "--count", "2"]);
  await waitFor("the warning", () => /warning: .*nubmer.*number/.test(fresh.errors));
  const follower = server.spawn(RINGSIDE, ["tail", "--session", "flight", "--last", "2", "--count", "3"]);
  await follower.readLine();
  await actor.do("emit", 1, 5, 100);
  const ends = await Promise.all([fresh.wait(), follower.wait()]);
  assert.deepEqual(
    ends.map((end) => [end.status, numbersIn(end.output)]),
    [
      [0, [102, 103]],
      [0, [28, 29, 100]],
    ],
  );
  assert.doesNotMatch(ends[0].output, /^--/m);

  const bad = await run(t, RINGSIDE, ["tail", "--filter", "number >"], { env });
  assert.deepEqual([bad.status, /column 9/.test(bad.errors)], [64, true], bad.errors);
});

test("text has colour on a terminal, unless NO_COLOR or --color says otherwise", async (t) => {
  const { env } = await start(t);
  const tail = ["tail", "--session", "flight", "--count", "1"];
  const hasColor = ({ status, output: text }) =>
    assert.deepEqual([status, /numbered/.test(text)], [0, true]) ?? text.includes("\x1b[");
  const onTerminal = async (args, more) =>
    hasColor(await inTerminal(t, [RINGSIDE, ...args], { env: { ...env, ...more } }).wait());
  assert.equal(await onTerminal(tail), true);
  assert.equal(await onTerminal(["download", "flight", "--format", "text"]), true);
  assert.equal(await onTerminal(tail, { NO_COLOR: "1" }), false);
  assert.equal(await onTerminal(tail, { TERM: "dumb" }), false);
  assert.equal(await onTerminal([...tail, "--color", "never"]), false);
  assert.equal(await onTerminal([...tail, "--json"]), false);
  assert.equal(hasColor(await run(t, RINGSIDE, tail, { env })), false);
  assert.equal(hasColor(await run(t, RINGSIDE, [...tail, "--color=always"], { env: { ...env, NO_COLOR: "1" } })), true);
});

test("sessions lists, snapshot saves, and download writes the format that the name implies", async (t) => {
  const { server, session, env } = await start(t);
  const id = (await output(t, RINGSIDE, ["snapshot", "flight"], { env })).trim();
  const table = await output(t, RINGSIDE, ["sessions"], { env });
  assert.match(table, new RegExp(`^${session.split("/").at(-1)} +running +memory +30 +0 .* flight$`, "m"));
  assert.match(table, new RegExp(`^${id} +stopped +file +30 `, "m"));

  const path = join(makeFolder(t), "saved.CSV");
  const report = JSON.parse(
    await output(t, RINGSIDE, ["download", id, "-o", path, "--filter", "number<3", "--json"], { env }),
  );
  const expected = await server.get(`${session}/trace?format=csv&filter=number<3`);
  assert.deepEqual([readFileSync(path, "utf8"), report], [expected, { path, format: "csv", bytes: expected.length }]);

  const binary = await inTerminal(t, [RINGSIDE, "download", id, "--format", "perfetto"], { env }).wait();
  assert.deepEqual([binary.status, /not for a terminal/.test(binary.output)], [64, true]);
  const full = await run(t, RINGSIDE, ["download", id, "-o", "/dev/full"], { env });
  assert.deepEqual([full.status, /No space left/.test(full.errors)], [1, true]);
});

test("a slow download shows progress on a terminal, and one that fails or is ended leaves the old file", async (t) => {
  const responses = [];
  const slow = createServer((_, response) => {
    const timer = setInterval(() => response.write("x".repeat(1000)), 20);
    responses.push(response.on("close", () => clearInterval(timer)));
  });
  await once(slow.listen(0, "127.0.0.1"), "listening");
  closeOnCleanup(t, slow);
  const folder = makeFolder(t);
  const env = { ...isolatedEnvironment(makeFolder(t)), RINGSIDE_URL: `http://127.0.0.1:${slow.address().port}` };
  const args = ["download", "any", "-o", join(folder, "kept.csv")];
  writeFileSync(args.at(-1), "old");

  const shown = inTerminal(t, [RINGSIDE, ...args], { env });
  await waitFor("progress", () => /\rDownloading: [\d.]+ MiB/.test(shown.output));
  responses[0].destroy();
  const cut = await shown.wait();
  assert.deepEqual([cut.status, /cut off/.test(cut.output)], [1, true]);

  const ended = new Child(t, RINGSIDE, args, { env });
  await waitFor("the second request", () => responses.length === 2);
  ended.kill("SIGINT");
  assert.deepEqual(await ended.wait(), { status: null, signal: "SIGINT", output: "", errors: "" });
  assert.deepEqual([readdirSync(folder), readFileSync(args.at(-1), "utf8")], [["kept.csv"], "old"]);
});
