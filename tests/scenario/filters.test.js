// What a session leaves out: by filter, by sampling and by rate limit.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor, METHOD } from "../support/actor.js";
import { FilterMaker } from "../support/filter-model.js";
import { Server } from "../support/server.js";
import { read, startService, withQuery } from "../support/service.js";
import { eventsOf, totalOf } from "../support/stream.js";

const SEEDS = Number(process.env.TEST_SEEDS ?? 3);
const numbersOf = (records) => eventsOf(records).map((event) => event.fields.number);
const timesOf = (records) => eventsOf(records).map((event) => event.time);
const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
const sessionWith = (server, ...providers) => server.session({ providers, wait: "1s" });

test("random filters pass what the model says, when a session takes events and when it gives them", async (t) => {
  const server = await Server.start(t);
  const service = await startService(server);
  const all = await sessionWith(server, { filter: "real != null" });
  const makers = range(0, SEEDS).map((seed) => new FilterMaker(seed + 1));
  const early = makers.flatMap((maker) => range(0, 10).map(() => maker.make()));
  const sessions = await Promise.all(early.map(({ text }) => sessionWith(server, { level: "info", filter: text })));
  await service.do("edges", 240);
  const events = eventsOf(await server.finish(all));
  assert.equal(events.length, 240);

  const isModelled = (record) => !record.role;
  for (const [i, { text, passes }] of early.entries())
    assert.deepEqual(
      timesOf((await read(server, sessions[i])).filter(isModelled)),
      timesOf(events.filter(passes)),
      text,
    );
  let telling = 0;
  for (const { text, passes } of makers.flatMap((maker) => range(0, 150).map((i) => maker.make(i % 4)))) {
    const expected = timesOf(events.filter(passes));
    assert.deepEqual(timesOf(await read(server, all, { filter: text })), expected, text);
    telling += expected.length > 0 && expected.length < events.length;
  }
  assert.ok(telling > 75 * SEEDS, `only ${telling} filters told events apart`);
});

test("a filter takes units, addresses, bytes, and values as JSON gave them", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session();
  await actor.do("extremes");
  await actor.do("write", "misfit", 100);
  await actor.do("no-schema");
  const { id } = await server.get(actor.path);
  for (const [filter, expected] of [
    ['u64 == "18446744073709551615"', [1]],
    ['pointer == "0xffffffffffffffff" && pointer == 0xFFFFFFFFFFFFFFFF', [1]],
    ["u32 > 3GiB && u32 < 4.3s && u16 >= 63KiB", [1]],
    ['data == "\\x00\\x01\\xff\\x80"', [1]],
    ['text ~ "*\\u0001 \\u00e9 ?"', [1]],
    ["flag == false && text == null", [2]],
    ["data\u00a0!=\n\tnull", [1, 3]],
    ["event == null", [5]],
    ['level == "ERROR"', [5]],
    [`process == "${id}" && process == "actor" && process ~ "a*" && pid == ${actor.pid}`, [1, 2, 3, 4, 5]],
    [`process != "${id}" || activity != null || duration >= 0`, []],
  ]) {
    const seqs = eventsOf(await read(server, session, { filter })).map((event) => event.seq);
    assert.deepEqual(seqs, expected, filter);
  }
});

test("a filter takes a character that JSON escapes as a surrogate pair", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { name: "\u{1f600}\u{10ffff}" });
  const session = await server.session();
  await actor.do("emit", 0, 1);
  const filter = 'process == "\\ud83d\\ude00\\uDBFF\\uDFFF"';
  assert.equal(eventsOf(await read(server, session, { filter })).length, 1);
});

test("a bad filter is refused with its column and what was expected", async (t) => {
  const server = await Server.start(t);
  const session = await server.session();
  for (const [filter, column, detail] of [
    ["total >", 8, /expected a number, a string or a name, found the end/],
    ["total = 5", 7, /expected a comparison.*found "="; equality is ==/],
    ["a > 1 and b", 7, /expected &&, \|\| or the end, found "and"/],
    ["a > 1 & b > 2", 7, /expected &&/],
    ["(a > 1", 7, /expected &&, \|\| or "\)", found the end/],
    ['name == "é" && && b', 16, /expected a name/],
    ['name == "open', 9, /expected a closing "/],
    ['name == "\\q"', 10, /expected an escape/],
    ['name == "\\ud83d\\u0041"', 10, /expected an escape/],
    ['name == "\\ude00"', 10, /expected an escape/],
    ["name ~ 5", 8, /expected a pattern in quotes/],
    ["event == load", 10, /expected a string in quotes/],
    ["level <= loud", 10, /expected critical, error/],
    ['tid == "main"', 8, /expected a number/],
    ['activity == "abc"', 13, /32 hexadecimal digits/],
    ["flags & 1.5", 9, /expected a mask/],
    ["a > 0x10000000000000000", 5, /expected a number such as/],
    ["a > 10parsecs", 5, /expected a number such as/],
    ["size > 1M", 9, /MiB or min/],
    ["a < null", 5, /null has no order/],
    ["1 == 1", 6, /expected a name/],
    [`${"(".repeat(33)}a${")".repeat(33)}`, 33, /at most 32 levels/],
    [`a ~ "${"x".repeat(256)}"`, 5, /at most 255 bytes/],
    [`${"a||".repeat(1400)}a`, 4097, /at most 4096 bytes/],
  ]) {
    for (const [field, { status, json }] of [
      ["filter", await server.request("GET", withQuery("/v1/events", { filter }))],
      ["filter", await server.request("GET", withQuery(`${session}/events`, { filter }))],
      ["providers[1].filter", await server.request("POST", "/v1/sessions", { providers: [{}, { filter }] })],
    ]) {
      assert.deepEqual([status, json.column], [400, column], json.detail);
      assert.ok(json.detail.startsWith(`${field}: column ${column}: `), json.detail);
      assert.match(json.detail, detail);
    }
  }
  for (const entry of [{ sample: 0 }, { sample: 1.5 }, { sample: "half" }, { rate_limit: -1 }, { filter: 5 }]) {
    const { status, json } = await server.request("POST", "/v1/sessions", { providers: [entry] });
    assert.equal(status, 400);
    assert.ok(json.detail.startsWith(`providers[0].${Object.keys(entry)[0]}: `), json.detail);
  }
  assert.equal((await server.get("/v1/sessions")).sessions.length, 1);
});

test("entries are a union, and each event is either taken or counted once", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await sessionWith(
    server,
    { filter: "number < 10" },
    { filter: "number >= 5 && number < 20" },
    { filter: "number >= 1000", sample: 0.1 },
    { filter: "number >= 500 && number < 1000", rate_limit: 0.001 },
  );
  await actor.do("emit", 0, 21000);
  const records = await server.finish(session);
  const numbers = numbersOf(records);
  assert.deepEqual(numbers.slice(0, 21), [...range(0, 20), 500]);
  const sampled = numbers.length - 21;
  assert.ok(sampled > 1800 && sampled < 2200, `a tenth of 20,000 is not ${sampled}`);
  const expected = { filter: 480, sample: 20000 - sampled, rate_limit: 499 };
  assert.deepEqual([(await server.get(session)).left_out, records.at(-1).left_out], [expected, expected]);
});

test("sampling keeps a span, and an activity, whole; and a smaller sample is part of a larger", async (t) => {
  const server = await Server.start(t);
  const service = await startService(server);
  const sessions = [await sessionWith(server, { sample: 0.1 }), await sessionWith(server, { sample: 0.3 })];
  await service.do("serve", 4000);
  const kept = [];
  for (const session of sessions) {
    const counts = new Map();
    for (const { fields } of eventsOf(await server.finish(session)).filter((event) => event.span))
      counts.set(fields.number, (counts.get(fields.number) ?? 0) + 1);
    for (const [number, count] of counts) assert.equal(count, number % 2 ? 5 : 3, `request ${number}`);
    kept.push([...counts.keys()]);
  }
  assert.ok(Math.abs(kept[0].length - 400) < 130 && Math.abs(kept[1].length - 1200) < 200, `${kept[0].length}`);
  assert.ok(kept[0].every((number) => kept[1].includes(number)));
});

test("a rate limit holds by the events' own times, and does not part a begin from its end", async (t) => {
  const server = await Server.start(t);
  const service = await startService(server);
  const session = await sessionWith(server, { filter: "number != null", rate_limit: 200 });
  await service.do("serve", 2000, 1000);
  const events = eventsOf(await server.finish(session));
  const seconds = (Date.parse(events.at(-1).time) - Date.parse(events[0].time) + 1) / 1000;
  assert.ok(events.length > 200 && events.length <= 200 * (1 + seconds), `${events.length} in ${seconds} s`);
  assert.equal((await server.get(session)).left_out.rate_limit, 8000 - events.length);
  const spans = (phase) => events.flatMap(({ span }) => (span.phase === phase ? [span.id] : [])).sort();
  assert.deepEqual(spans("begin"), spans("end"));
});

test("a filter on duration takes the ends of slow spans, and one on activity takes all of its work", async (t) => {
  const server = await Server.start(t);
  const service = await startService(server);
  const [all, slow] = [await server.session(), await sessionWith(server, { filter: "duration >= 20ms" })];
  await service.do("serve", 25, 20000);
  const events = eventsOf(await server.finish(all));
  const expected = events.filter((event) => event.span?.duration_ns >= 20e6);
  assert.ok(expected.length >= 3);
  assert.deepEqual(timesOf(await server.finish(slow)), timesOf(expected));
  const { activity } = events.find((event) => event.fields.number === 7);
  const filter = `activity == "${activity.toUpperCase()}"`;
  assert.deepEqual(numbersOf(await read(server, all, { filter })), [7, 7, 7, 7, 7]);
});

test("a filter picks among code events, and its rundown counts what it gave", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const heap = await actor.do("heap", "jit", 0, 0);
  await actor.do("add-many", heap, 0x1000, 30);
  const named = await sessionWith(server, { name: "Ringside-Code", filter: 'name ~ "method_2?"', sample: 0.001 });
  const other = await sessionWith(server, { filter: "number > 0" });
  await actor.do("add", heap, METHOD, 0x9000, 16, "method_2x");
  await actor.do("add", heap, METHOD, 0x9100, 16, "other");
  const records = await server.finish(named);
  assert.deepEqual(
    eventsOf(records, "load").map((event) => event.fields.name),
    ["method_2x"],
  );
  assert.deepEqual(
    eventsOf(records, "rundown_complete").map((event) => event.fields.count),
    [10, 11],
  );
  assert.equal(eventsOf(records, "present").length, 21);
  assert.deepEqual(eventsOf(await server.finish(other)), []);
});

test("an entry's filter holds for the code of its own keywords", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const heap = await actor.do("heap", "jit", 0, 0);
  const precompiled = { name: "Ringside-Code", keywords: "0x20", filter: 'name ~ "b*"' };
  const sessions = [
    [
      await sessionWith(server, { name: "Ringside-Code", keywords: "0x10", filter: 'name ~ "a*"' }, precompiled),
      "a0 b1",
    ],
    [await sessionWith(server, { name: "Ringside-Code", keywords: "0x10" }, precompiled), "a0 b0 b1"],
  ];
  for (const [i, name] of ["a0", "a1", "b0", "b1"].entries())
    await actor.do("add-detailed", heap, 0x1000 * (i + 1), name, name[1]);
  for (const [session, expected] of sessions) {
    const records = await server.finish(session);
    const namesOf = (event) => new Set(eventsOf(records, event).map(({ fields }) => fields.name));
    for (const event of ["load", "present"]) assert.deepEqual(namesOf(event), new Set(expected.split(" ")), event);
  }
});

test("a session hears of losses only where its filter could have passed them", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const sessions = [await sessionWith(server, { filter: "data" }), await sessionWith(server, { filter: "number" })];
  await actor.ask("write", "flat", 100000);
  assert.equal(totalOf(await server.finish(sessions[0]), "lost"), 1);
  assert.equal(totalOf(await server.finish(sessions[1]), "lost"), 0);
});

test("providers change on a running session, between one event and the next", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  await actor.do("add-many", await actor.do("heap", "jit", 0, 0), 0x1000, 3);
  const session = await sessionWith(server, { name: "Test-Events", level: "error" });
  const change = (...providers) => server.expect("PATCH", session, { providers });
  assert.equal(await actor.do("emit", 0, 5, 0), 0);
  const changed = await change({ name: "Test-*", filter: "number & 1" });
  assert.deepEqual(changed.providers, [{ name: "Test-*", level: "verbose", keywords: "0x0", filter: "number & 1" }]);
  await actor.do("emit", 0, 5, 10);
  await change({ name: "Test-*" });
  await actor.do("emit", 0, 2, 20);
  const refused = await server.request("PATCH", session, { providers: [{ filter: "(" }] });
  assert.deepEqual([refused.status, refused.json.column], [400, 2]);
  await actor.do("emit", 0, 1, 30);
  await change({ name: "Ringside-Code" });
  assert.equal(await actor.do("emit", 0, 5, 40), 0, "the event is disabled again");
  const records = await read(server, session);
  assert.deepEqual(numbersOf(eventsOf(records, "numbered")), [11, 13, 20, 21, 30]);
  assert.equal(eventsOf(records, "present").length, 3);

  await actor.pause();
  assert.deepEqual((await change({})).unresponsive, [(await server.get(actor.path)).id]);
  actor.kill("SIGCONT");
  for (const body of [{}, { providers: [] }, { max_bytes: 5000 }])
    assert.equal((await server.request("PATCH", session, body)).status, 400);
  await server.post(`${session}/stop`);
  assert.equal((await server.request("PATCH", session, { providers: [{}] })).status, 409);
});

test("a name that matches nothing gets a warning with the nearest, also when the process connects later", async (t) => {
  const server = await Server.start(t);
  const providers = [
    { name: "Test-Evnets" },
    { name: "test-t*" },
    { name: "Test-Events", filter: 'numbr > 1 || text > 5 || event == "alram" || thread ~ "a*"' },
    { name: "Later", filter: "depth > 1" },
  ];
  const session = await server.session({ name: "typos", providers });
  const stream = await server.stream(withQuery("/v1/events", { filter: "valeu == 7 || value == 7", limit: 1 }));
  assert.deepEqual((await server.get(session)).warnings, []);
  const actor = await Actor.start(server);
  const warnings = [
    'providers[0].name: no provider matches "Test-Evnets" so far; the nearest is "Test-Events"',
    'providers[1].name: no provider matches "test-t*" so far; the nearest is "Test-Types"',
    'providers[2].filter: no event has a field "numbr" so far; the nearest is "number"',
    'providers[2].filter: the field "text" has the type str, but is tested as a number, which never holds',
    'providers[2].filter: no event is called "alram" so far; the nearest is "alarm"',
    'providers[2].filter: the field "thread" has the type u64, but is tested as text, which never holds',
  ];
  assert.deepEqual((await server.get(session)).warnings.slice(0, -1), warnings);
  await actor.do("define", "Later", "dive", "depth");
  await actor.do("mixed", "text");
  assert.deepEqual((await server.post("/v1/sessions/TYPOS/stop")).warnings, warnings);

  const detail = 'filter: no event has a field "valeu" so far; the nearest is "value"';
  const [warning, event, end] = await stream.all();
  assert.deepEqual([warning, event.event, end.reason], [{ type: "warning", detail }, "detail", "limit"]);
  assert.match((await read(server, session, { filter: "dept" }))[0].detail, /the nearest is "depth"/);
  assert.match((await server.post("/v1/sessions", { process: "actro" })).warnings[0], /the nearest is "actor"/);
  assert.deepEqual((await server.post("/v1/sessions", { process: "database" })).warnings, []);
});

test("a name stands for its session, where a running one wins and two alike are refused", async (t) => {
  const server = await Server.start(t);
  await server.post(`${await server.session({ name: "flight" })}/stop`);
  const second = await server.post("/v1/sessions", { name: "flight" });
  assert.equal((await server.post("/v1/sessions/flight/stop")).id, second.id);
  const { status, json } = await server.request("DELETE", "/v1/sessions/flight");
  assert.equal(status, 409);
  assert.ok(json.detail.includes(second.id));
});

test("a stream gives the first or the last so many that match, between times or seqs", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ wait: "1s" });
  await actor.do("emit", 0, 100000);
  const from = await actor.now();
  await actor.do("emit", 0, 3, 100000);
  const to = await actor.now();
  await actor.do("emit", 0, 200000, 100003);
  for (const [parameters, numbers, reason = "caught_up"] of [
    [{ limit: 3, after: 10 }, [10, 11, 12], "limit"],
    [{ last: 2 }, [300001, 300002]],
    [{ last: 2, before: 6 }, [3, 4], "limit"],
    [{ last: 3, limit: 1 }, [300000], "limit"],
    [{ last: 3, filter: "!(number & 0xffff)" }, [131072, 196608, 262144]],
    [{ last: 9, filter: "number < 2 || number == 300000" }, [0, 1, 300000]],
    [{ last: 9, filter: "number < 5", after: 3 }, [3, 4]],
    [{ last: 5000, filter: "number < 20000" }, range(15000, 20000)],
    [{ from, to }, [100000, 100001, 100002]],
    [{ to, last: 1 }, [100002]],
    [{ before: 1 }, [], "limit"],
    [{ filter: "thread == 1" }, []],
  ]) {
    const records = await read(server, session, parameters);
    assert.deepEqual([numbersOf(records), records.at(-1).reason], [numbers, reason], JSON.stringify(parameters));
    for (const event of eventsOf(records)) assert.equal(event.seq, event.fields.number + 1);
  }
  for (const parameters of [
    { last: 0 },
    { last: 100001 },
    { limit: "x" },
    { to, follow: true },
    { from: to, to: from },
  ])
    assert.equal((await server.request("GET", withQuery(`${session}/events`, parameters))).status, 400);

  const socket = await server.webSocket(withQuery(`${session}/events`, { last: 1, filter: "number < 7", limit: 2 }));
  await actor.do("emit", 0, 9, 3);
  assert.deepEqual(numbersOf(await socket.all()), [6, 3]);
});

test("the last events of a flight recorder come with a gap only if there may have been more", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server);
  const session = await server.session({ max_bytes: "64K", wait: "1s" });
  await actor.do("emit", 0, 20000);
  assert.equal(totalOf(await read(server, session, { last: 100 }), "gap"), 0);
  const records = await read(server, session, { last: 10000 });
  assert.equal(totalOf(records, "gap") + eventsOf(records).length, 20000);
});
