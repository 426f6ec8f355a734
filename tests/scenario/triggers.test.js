// What makes a trigger fire, and what it then does.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { onCleanup, output, RINGSIDE, waitFor } from "../support/children.js";
import { Server } from "../support/server.js";
import { read, startService } from "../support/service.js";
import { eventsOf, totalOf } from "../support/stream.js";

/** Returns its port. */
async function startReceiver(t, handle) {
  const receiver = createServer(handle);
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onCleanup(t, () => receiver.close());
  return receiver.address().port;
}

/** `answer` gives the status for each call. */
async function startWebhook(t, answer = () => 200) {
  const calls = [];
  const port = await startReceiver(t, async (request, response) => {
    calls.push({ headers: request.headers, ...JSON.parse(Buffer.concat(await request.toArray())) });
    response.writeHead(answer(calls.length), { connection: "close" }).end();
  });
  const call = (number) => waitFor(`call ${number} of the webhook`, () => calls[number - 1]);
  return { url: `http://127.0.0.1:${port}/hook`, calls, call };
}

/** Returns the new trigger's path. */
async function arm(server, when, actions, rest = {}) {
  // biome-ignore lint/suspicious/noThenProperty: the API calls it that
  return `/v1/triggers/${(await server.post("/v1/triggers", { when, then: actions, ...rest })).id}`;
}

function firing(server, trigger, number) {
  return waitFor(`firing ${number}`, async () =>
    (await server.get(trigger)).firings.find((one) => one.number === number && one.finished),
  );
}

for (const [death, signal] of [
  ["is killed", /SIGKILL/],
  ["crashes", /SIGILL|SIGTRAP|SIGABRT/],
]) {
  test(`a program ${death} in a burst, and the saved flight recorder has its last event and its code`, async (t) => {
    const server = await Server.start(t);
    await server.session({ name: "flight", process: "service", max_bytes: "256K", wait: "1s" });
    const trigger = await arm(server, { process: "exit" }, [{ snapshot: "flight" }], { process: "service" });
    const service = await startService(server);
    const progress = join(server.folder, "progress");
    const written = () => Number(readFileSync(progress).readBigUInt64LE());
    writeFileSync(progress, Buffer.alloc(8));
    service.send("burst", progress, death === "crashes" ? 300000 : 0);
    await waitFor("the burst to fill the recorder", () => written() >= 300000);
    if (death === "is killed") service.kill("SIGKILL");
    assert.match((await service.wait()).signal, signal);

    const { made, cause } = await firing(server, trigger, 1);
    assert.deepEqual([cause, made[0].error], [`service (pid ${service.pid}) exited`, null]);
    const file = join(server.folder, "saved.ringside");
    writeFileSync(file, (await server.request("GET", `/v1/sessions/${made[0].session}/trace`)).bytes);
    const symbol = await server.get(`/v1/sessions/${made[0].session}/symbols/0x20010`);
    assert.equal(symbol.name, "Cart.checkout");
    await server.stop();
    const lines = await output(t, RINGSIDE, ["print", file, "--format", "ndjson"]);
    const records = lines.trim().split("\n").map(JSON.parse);

    // A kill may fall between a write and the note of it, or inside a write.
    const numbers = eventsOf(records, "step").map((event) => event.fields.number);
    const slack = death === "is killed" ? 1 : 0;
    assert.ok(numbers.at(-1) >= written() && numbers.at(-1) <= written() + slack, `${numbers.at(-1)} of ${written()}`);
    assert.ok(numbers.length > 5000 && numbers[0] > 1, "the recorder was full, and had overwritten its start");
    assert.ok(numbers.every((number, i) => number === numbers[0] + i));
    assert.ok(totalOf(records, "lost") <= slack);
    assert.deepEqual(
      eventsOf(records, "present").map(({ fields }) => `${fields.start} ${fields.name}`),
      ["0x10000 Cart.total", "0x20000 Cart.checkout"],
    );
  });
}

test("an event that passes a filter saves a snapshot that holds it, and the webhook hears of both", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t, (call) => (call === 1 ? 503 : 200))];
  const actor = await Actor.start(server);
  await server.session({ name: "flight" });
  const hook = { url: `${webhook.url}?key=secret`, headers: { "X-Team": "secret" } };
  const when = { event: { provider: "Test-Events", filter: 'text ~ "disk*"' } };
  const trigger = await arm(server, when, [{ webhook: hook }, { snapshot: "flight" }], { name: "alarm" });
  assert.equal((await server.get("/v1/sessions")).sessions.length, 1, "the trigger's own session is not listed");
  await actor.do("mixed", "all is well");
  assert.equal((await server.get(trigger)).fires, 0);
  await actor.do("mixed", 'disk "full"');

  const call = await webhook.call(2);
  assert.deepEqual(call, webhook.calls[0], "a call that failed is made again");
  assert.deepEqual([call.headers["x-team"], call.trigger.name, call.number], ["secret", "alarm", 1]);
  assert.equal(call.text, `The Ringside trigger alarm fired: actor (pid ${actor.pid}) wrote Test-Events:alarm`);
  assert.equal(call.made[1].name, "alarm-1");
  const { type, seq, ...saved } = eventsOf(await read(server, "/v1/sessions/alarm-1"), "alarm").at(-1);
  assert.deepEqual([call.event, saved.fields.text], [saved, 'disk "full"']);

  const shown = await server.get("/v1/triggers/alarm");
  assert.deepEqual([shown.fires, shown.firings[0].made], [1, call.made]);
  assert.doesNotMatch(JSON.stringify(shown), /secret/);
});

test("a webhook that quotes a secret does not give it away, though another is part of it", async (t) => {
  const server = await Server.start(t);
  const port = await startReceiver(t, ({ headers }, response) =>
    response.writeHead(401, { connection: "close" }).end(`bad key ${headers["x-key"]}`),
  );
  const url = `http://127.0.0.1:${port}`;
  const headers = { "X-Team": "shop", "X-Key": "shop-secret" };
  const trigger = await arm(server, { process: "start" }, [{ webhook: { url, headers } }]);
  await Actor.start(server);
  const error = await waitFor("the refusal", async () => (await server.get(trigger)).then[0].webhook.last_error);
  assert.equal(error, "it answered with status 401: bad key ***********");
});

test("a webhook that quotes the URL's user, or one value of its query, does not give it away", async (t) => {
  const server = await Server.start(t);
  const port = await startReceiver(t, ({ url, headers }, response) => {
    const [user] = Buffer.from(headers.authorization.split(" ")[1], "base64").toString().split(":");
    const decoded = new URL(url, "http://localhost").searchParams.get("key");
    response.writeHead(401, { connection: "close" }).end(`bad ${user}, ${decoded}, ${url.match(/key=([^&]*)/)[1]}`);
  });
  const url = `http://my%2Btoken@127.0.0.1:${port}/?v=1&key=a%2Fb+c=&&flag`;
  const trigger = await arm(server, { process: "start" }, [{ webhook: url }]);
  await Actor.start(server);
  const error = await waitFor("the refusal", async () => (await server.get(trigger)).then[0].webhook.last_error);
  assert.equal(error, "it answered with status 401: bad ********, ******, ********");
});

test("a cool-down holds firings back and counts them, and a spent trigger costs the host nothing", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t)];
  const actor = await Actor.start(server);
  const [when, actions] = [{ event: { filter: "number >= 10" } }, [{ webhook: webhook.url }]];
  const cooling = await arm(server, when, actions, { cooldown: "1h" });
  const limited = await arm(server, when, actions, { cooldown: "0", max_fires: 3 });
  await actor.do("emit", 0, 20);
  const countsOf = async (trigger) => {
    const { state, fires, suppressed, firings } = await server.get(trigger);
    return [state, fires, suppressed, firings.map(({ event }) => event.fields.number)];
  };
  assert.deepEqual(await countsOf(cooling), ["cooling", 1, 9, [10]]);
  assert.deepEqual(await countsOf(limited), ["spent", 3, 0, [10, 11, 12]]);
  await webhook.call(4);
  await server.expect("DELETE", cooling);
  assert.equal((await server.request("GET", cooling)).status, 404);
  await waitFor("the event to be disabled", async () => (await actor.do("emit", 0, 1, 99)) === 0);
  assert.equal((await server.get("/v1/triggers")).triggers.length, 1);
});

test("a flood of firings is bounded, and every match is a firing or is counted", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t)];
  const actor = await Actor.start(server);
  const trigger = await arm(server, { event: {} }, [{ webhook: webhook.url }], { cooldown: "0", max_fires: 1e6 });
  await actor.do("emit", 0, 500);
  const { fires, suppressed, firings } = await server.get(trigger);
  assert.deepEqual([fires + suppressed, firings.length, firings.at(-1).number], [500, 64, fires]);
  await webhook.call(fires);
});

test("a rate fires when it rises above its threshold, and again only after it has fallen", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t)];
  const actor = await Actor.start(server);
  const armRate = (rate) => arm(server, { rate }, [{ webhook: webhook.url }], { cooldown: "0" });
  const slow = await armRate({ filter: "thread == 1", above: 0.25, window: "1h" });
  await actor.do("emit", 1, 900);
  await actor.do("emit", 2, 900);
  assert.equal((await server.get(slow)).fires, 0);
  await actor.do("emit", 1, 1);
  assert.equal((await firing(server, slow, 1)).value, 901 / 3600);
  await actor.do("emit", 1, 900);
  assert.equal((await server.get(slow)).fires, 1);

  const [rise, fall] = [await armRate({ above: 0, window: "100ms" }), await armRate({ below: 1, window: "100ms" })];
  assert.equal((await server.get(fall)).fires, 0, "it has not been above yet");
  for (const round of [1, 2]) {
    await actor.do("emit", 0, 1);
    await firing(server, rise, round);
    assert.equal((await firing(server, fall, round)).cause, "the rate is 0 events a second, which is below 1");
  }
});

test("a rate goes by the events' own times, also when they are read together", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t)];
  const actor = await Actor.start(server);
  const rise = await arm(server, { rate: { above: 0, window: "100ms" } }, [{ webhook: webhook.url }], {
    cooldown: "0",
  });
  await server.child.pause();
  await actor.do("emit", 0, 1);
  const quietUntil = performance.now() + 200;
  await waitFor("the window to pass", () => performance.now() > quietUntil);
  await actor.do("emit", 0, 1);
  server.child.kill("SIGCONT");
  assert.equal((await server.get(rise)).fires, 2);
});

test("a counter or a gauge fires when it crosses, in each process, and with no session", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t)];
  const armCounter = (counter) => arm(server, { counter }, [{ webhook: webhook.url }], { cooldown: "0" });
  const [high, low] = [
    await armCounter({ name: "backlog", above: 10 }),
    await armCounter({ name: "backlog", below: 5 }),
  ];
  const total = await armCounter({ provider: "Test-S*", name: "served", above: 2 ** 53 });
  const typo = await armCounter({ name: "backlogs", above: 1 });
  const [first, second] = [await startService(server), await startService(server)];
  await first.do("backlog", 10.5);
  assert.equal((await firing(server, high, 1)).value, 10.5);
  await second.do("backlog", 11);
  assert.equal((await firing(server, high, 2)).process, (await server.get(second.path)).id);
  await first.do("backlog", 2);
  assert.equal((await firing(server, low, 1)).value, 2);
  // Each trigger looks at its own moments. This firing shows that the other has seen the fall too.
  await (await startService(server)).do("backlog", 13);
  assert.equal((await firing(server, high, 3)).value, 13);
  await first.do("backlog", 12);
  assert.equal((await firing(server, high, 4)).value, 12);
  assert.match((await server.get(typo)).warnings[0], /"backlogs" so far; the nearest is "backlog"/);

  await second.do("count", 2n ** 53n + 1n);
  second.kill("SIGKILL");
  assert.equal((await firing(server, total, 1)).value, "9007199254740993");
  assert.deepEqual([(await server.get(high)).fires, (await server.get(low)).fires], [4, 1]);
  assert.equal((await server.get(first.path)).events, 0);
});

test("a start records and profiles the process that started, for a time", async (t) => {
  const server = await Server.start(t);
  const bystander = await Actor.start(server, { name: "bystander" });
  const actions = [{ record: { providers: [{ level: "info" }], duration: "1h" } }, { profile: { duration: "200ms" } }];
  const trigger = await arm(server, { process: "START" }, actions, { name: "boot", process: "actor" });
  await Actor.start(server, { name: "other" });
  const actor = await Actor.start(server);
  const { made, process } = await firing(server, trigger, 1);
  assert.deepEqual(
    made.map(({ action, name }) => `${action} ${name}`),
    ["record boot-1", "profile boot-2"],
  );
  await waitFor("the recording to be in force", () => actor.do("emit", 1, 1));
  await actor.do("emit", 1, 1, 77);
  await bystander.do("emit", 2, 1, 78);
  assert.equal(eventsOf(await server.finish("/v1/sessions/boot-1"), "numbered").at(-1).fields.number, 77);
  const profile = await waitFor("the profile to end", async () => {
    const session = await server.get("/v1/sessions/boot-2");
    return session.state === "stopped" && session;
  });
  assert.deepEqual(
    [profile.reason, profile.store, profile.process, profile.profile.frequency],
    ["duration", "file", process, 99],
  );
  assert.equal((await server.get(trigger)).fires, 1);
});

test("an action that fails says why, and the others go on", async (t) => {
  const [server, webhook] = [await Server.start(t), await startWebhook(t)];
  const session = await server.session({ name: "flight" });
  const trigger = await arm(server, { process: "start" }, [{ snapshot: "flight" }, { webhook: webhook.url }]);
  await server.expect("DELETE", session);
  assert.match((await server.get(trigger)).warnings[0], /^then\[0\]\.snapshot: .*"flight"/);
  await Actor.start(server);
  assert.match((await webhook.call(1)).made[0].error, /none has the id or name "flight"/);
  await waitFor("the log to tell", () => /the snapshot of the trigger .* failed/.test(server.child.errors));
});

test("a snapshot that is under way when the server stops is there after a restart", async (t) => {
  const [first, webhook] = [await Server.start(t), await startWebhook(t)];
  const start = async (server) => {
    await server.session({ name: "flight", wait: "1s" });
    const when = { event: { level: "error" } };
    return arm(server, when, [{ snapshot: "flight" }, { webhook: webhook.url }], { name: "alarm" });
  };
  await start(first);
  const actor = await Actor.start(first);
  await actor.do("emit", 0, 500000);
  await actor.do("mixed", "last words");
  await first.stop();
  assert.equal((await webhook.call(1)).made[0].error, null);

  const second = await Server.start(t, { folder: first.folder });
  const [alarm] = eventsOf(await read(second, "/v1/sessions/alarm-1", { filter: "text" }));
  assert.equal(alarm.fields.text, "last words");
  const trigger = await start(second);
  await (await Actor.start(second)).do("mixed", "again");
  assert.equal((await firing(second, trigger, 1)).made[0].name, "alarm-2");
});

test("a bad trigger names its field, and creates nothing", async (t) => {
  const server = await Server.start(t);
  const [exit, record] = [{ process: "exit" }, [{ record: {} }]];
  await arm(server, exit, record, { name: "taken" });
  for (const [when, actions, detail, rest, status = 400] of [
    [undefined, record, /^when: give exactly one of/],
    [{ ...exit, event: {} }, record, /^when: give exactly one of/],
    [{ process: "dies" }, record, /^when\.process: "dies" is not a choice/],
    [{ event: { filter: "a >" } }, record, /^when\.event\.filter: column 4: /],
    [{ event: { sample: 0.5 } }, record, /^when\.event\.sample: unknown key/],
    [{ rate: {} }, record, /^when\.rate: give exactly one of above and below/],
    [{ rate: { below: 0 } }, record, /^when\.rate\.below: /],
    [{ rate: { above: 1, window: "1ms" } }, record, /^when\.rate\.window: /],
    [{ counter: { above: 1 } }, record, /^when\.counter\.name: /],
    [exit, undefined, /^then: give from 1 to 8/],
    [exit, {}, /^then: expected an array/],
    [exit, [...record, { email: "a" }], /^then\[1\]\.email: unknown key/],
    [exit, [{ snapshot: "flihgt" }], /^then\[0\]\.snapshot: .*"flihgt"/],
    [exit, [{ record: { providers: [{ level: "loud" }] } }], /^then\[0\]\.record\.providers\[0\]\.level: /],
    [exit, [{ record: "30s" }], /^then\[0\]\.record: expected/],
    [exit, [{ profile: { frequency: 0 } }], /^then\[0\]\.profile\.frequency: /],
    [exit, [{ profile: { duration: "soon" } }], /^then\[0\]\.profile\.duration: /],
    [exit, [{ webhook: "not a url" }], /^then\[0\]\.webhook: /],
    [exit, [{ webhook: { headers: {} } }], /^then\[0\]\.webhook\.url: /],
    [exit, record, /^cooldown: /, { cooldown: 5 }],
    [exit, record, /^max_fires: /, { max_fires: 0 }],
    [exit, record, /^name: there is a trigger/, { name: "Taken" }, 409],
  ]) {
    // biome-ignore lint/suspicious/noThenProperty: the API calls it that
    const reply = await server.request("POST", "/v1/triggers", { when, then: actions, ...rest });
    assert.equal(reply.status, status, reply.text);
    assert.match(reply.json.detail, detail);
  }
  assert.equal((await server.get("/v1/triggers")).triggers.length, 1);
});
