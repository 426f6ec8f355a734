// Downloads of a session as NDJSON, CSV and text, and what holds for every format.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { waitFor } from "../support/children.js";
import { flawedSessions } from "../support/flawed-sessions.js";
import { readCsv } from "../support/readers.js";
import { Server } from "../support/server.js";
import { ACTIVITY, tellSpanStory } from "../support/span-story.js";
import { eventsOf, totalOf } from "../support/stream.js";

async function start(t, spec = {}, options = {}) {
  const server = await Server.start(t);
  const actor = await Actor.start(server, options);
  const session = await server.session({ rundown: "none", ...spec });
  return { server, actor, session, download: (query) => server.request("GET", `${session}/trace?${query}`) };
}

const linesOf = (text) => text.split("\n").slice(0, -1);

test("NDJSON is the session's stream, and every format takes the same selection", async (t) => {
  const { server, actor, session, download } = await start(t);
  await actor.do("emit", 1, 5000);
  const running = await download("format=NDJSON");
  assert.equal(running.text, await server.get(`${session}/events?follow=false`));
  assert.equal(running.headers["content-disposition"], `attachment; filename="${session.split("/").at(-1)}.ndjson"`);
  const records = await server.finish(session);
  assert.deepEqual(linesOf((await download("format=ndjson")).text).map(JSON.parse), records);

  const [from, to] = [records[1000].time, records[4000].time];
  const query = `from=${from}&to=${to}&after=1500&filter=${encodeURIComponent("!(number & 1)")}`;
  const chosen = (record) =>
    record.seq > 1500 && record.time >= from && record.time <= to && record.fields.number % 2 === 0;
  const expected = eventsOf(records)
    .filter(chosen)
    .map((record) => record.fields.number);
  for (const [format, pattern] of Object.entries({
    ndjson: /"number":(\d+)/g,
    text: /number=(\d+)/g,
    chrome: /"number":(\d+)/g,
  })) {
    const { text } = await download(`format=${format}&${query}`);
    assert.deepEqual(
      [...text.matchAll(pattern)].map((match) => Number(match[1])),
      expected,
      format,
    );
  }
  const { rows } = await readCsv(t, (await download(`format=csv&${query}`)).bytes);
  assert.deepEqual(
    rows.map((row) => Number(row.number)),
    expected,
  );
});

test("Python reads every value of a CSV as the stream gives it", async (t) => {
  const { server, actor, session, download } = await start(t);
  await actor.do("extremes");
  await actor.do("no-schema");
  await actor.do("define", "Test-Own", "clash", "time");
  const records = await server.finish(session);
  const { rows } = await readCsv(t, (await download("format=csv")).bytes);
  for (const [i, { fields, ...record }] of eventsOf(records, "every").entries()) {
    for (const key of ["type", "seq", "time", "process", "pid", "tid", "provider", "event", "level"])
      assert.equal(rows[i][key], String(record[key]));
    for (const [name, value] of Object.entries(fields))
      assert.equal(rows[i][name]?.replace(/^'/, "").replace("e300", "e+300") ?? "", String(value ?? ""), name);
  }
  assert.equal(JSON.parse(rows[3].other_fields)["ringside.raw"], records[3].raw);
  assert.deepEqual([rows[4].time, rows[4]["fields.time"]], [records[4].time, "5"]);
});

test("a CSV cell never becomes a formula, and one apostrophe less is the original", async (t) => {
  const { actor, download } = await start(t, {}, { name: "=name()" });
  const risky = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", "＝1", "\u00a0=1", "'=1", '=","=1'];
  const harmless = ["a=1", 'x",=1', "a\r\n=1", "é"];
  for (const text of [...risky, ...harmless]) await actor.do("mixed", text);
  await actor.do("extremes");
  await actor.do("define", "=provider", "+event", "@field");
  const { header, rows } = await readCsv(t, (await download("format=csv")).bytes);
  assert.deepEqual(
    rows.filter((row) => row.event === "alarm").map((row) => row.text),
    [...risky.map((text) => `'${text}`), ...harmless],
  );
  for (const cell of [...header, ...rows.flatMap(Object.values)])
    assert.ok(!/^\s*[=+\-@]/.test(cell) || /^-\d+(\.\d+)?$/.test(cell), cell);
  assert.deepEqual(
    [rows.at(-1).process_name, rows.at(-1).provider, rows.at(-1)["'@field"]],
    ["'=name()", "'=provider", "5"],
  );
});

test("fields past the limit of a CSV's columns are kept in one more", async (t) => {
  const { actor, download } = await start(t);
  for (let i = 0; i < 260; i++) await actor.do("define", `Test-${i}`, "event", `field${i}`);
  const { rows } = await readCsv(t, (await download("format=csv")).bytes);
  assert.equal(rows.filter((row) => row.other_fields).length, 4);
  for (const [i, row] of rows.entries())
    assert.equal(Number(row[`field${i}`] ?? JSON.parse(row.other_fields)[`field${i}`]), 5);
});

test("text has one line for each event, which nothing in it can break, recolour or reorder", async (t) => {
  const { server, actor, session, download } = await start(
    t,
    { providers: [{ name: "*", level: "info" }] },
    { name: "a\x1b[2Jb" },
  );
  const nasty = 'q"\\\n\r\t\x1b[31m\x7f\u0085\u009b\u2028\u202e\u2066 é😀';
  await actor.do("mixed", nasty);
  await actor.do("extremes");
  const records = eventsOf(await server.finish(session));
  const { text } = await download("format=text");
  assert.doesNotMatch(text.replaceAll("\n", ""), /[\p{Cc}\p{Cf}\p{Zl}]/u);
  const lines = linesOf(text);
  assert.deepEqual(
    lines.map((line) => line.slice(0, 30)),
    records.map((record) => record.time),
  );
  assert.equal(JSON.parse(lines[1].split("text=")[1]), nasty);
  assert.ok(
    lines[3].endsWith(
      ` ${actor.pid}/${actor.pid}  info     Test-Types:packed  a=1 b=73588229205 c=-3 d=0.1 e=0xabc f=0.1 g=true`,
    ),
  );
  assert.match(lines[4], / u64=18446744073709551615 .* i64=9223372036854775807 .* data="AAH\/gA=="$/);
  assert.match(lines[5], / i64=-9223372036854775808 f32=NaN f64=-Infinity pointer=0x0 text=null data=null$/);

  const colored = (await download("format=text&color=true")).text;
  assert.ok(colored.includes("\x1b[31merror"));
  assert.equal(
    colored
      .split("\x1b")
      .map((part, i) => (i ? part.replace(/^\[[\d;]+m/, "") : part))
      .join(""),
    text,
  );
  assert.equal(await server.get(`${session}/events?format=text`), `${text}-- end: stopped\n`);
});

test("CSV and text show spans, activities and every loss", async (t) => {
  const server = await Server.start(t);
  const { session, records } = await tellSpanStory(server);
  const { rows } = await readCsv(t, await server.get(`${session}/trace?format=csv`));
  assert.deepEqual(
    rows.map((row) => [row.type, row.activity, row.span, row.phase, row.parent, row.duration_ns, row.count]),
    records
      .slice(0, -1)
      .map(({ type, activity, span = {}, count }) =>
        [type, activity, span.id, span.phase, span.parent, span.duration_ns, count].map((value) => value?.toString()),
      ),
  );
  const text = await server.get(`${session}/trace?format=text`);
  assert.match(text, new RegExp(`titled began {2}title="request" {2}activity ${ACTIVITY}\n`));
  assert.match(text, /titled took [\d.]+[mun]?s {2}\(its begin was not seen\)\n/);
  const [, amount, unit] = text.match(/took ([\d.]+)(\w+) {2}title="outer"/);
  const scale = { ns: 1, us: 1e3, ms: 1e6, s: 1e9 }[unit];
  const { duration_ns } = records.findLast((record) => record.fields?.title === "outer").span;
  assert.ok(Math.abs(amount * scale - duration_ns) <= scale / 1000);
  const losses = [...text.matchAll(/^-- (\d+) events were lost in story/gm)];
  assert.equal(
    losses.reduce((sum, match) => sum + Number(match[1]), 0),
    totalOf(records, "lost"),
  );
});

test("what a flight recorder has overwritten shows as a gap, even when nothing is selected", async (t) => {
  const { server, actor, session, download } = await start(t, { max_bytes: 4096 });
  await actor.do("emit", 1, 1000);
  const [{ count }] = await server.finish(session);
  const nothing = `filter=${encodeURIComponent("number > 5000")}`;
  assert.equal(linesOf((await download(`format=ndjson&${nothing}`)).text)[0], `{"type":"gap","count":${count}}`);
  assert.match(
    (await download(`format=text&${nothing}`)).text,
    new RegExp(`^-- ${count} records are missing[^\n]*\n$`),
  );
  const { rows } = await readCsv(t, (await download(`format=csv&${nothing}`)).bytes);
  assert.deepEqual(
    rows.map((row) => [row.type, row.count]),
    [["gap", `${count}`]],
  );
  const { traceEvents } = (await download(`format=chrome&${nothing}`)).json;
  assert.deepEqual(
    traceEvents.map((event) => [event.name, event.s, event.args.count]),
    [["gap", "g", count]],
  );
  assert.equal((await server.get(`${session}/timeline?${nothing}`)).gap, count);
});

test("every format says that a recording was sampled, damaged or cut short", async (t) => {
  const server = await Server.start(t);
  for (const [kind, session] of Object.entries(await flawedSessions(server))) {
    const download = (format) => server.request("GET", `${session}/trace?format=${format}`);
    const { rows } = await readCsv(t, (await download("csv")).bytes);
    const { note } = rows.find((row) => row.type === kind);
    assert.ok((await download("text")).text.includes(`\n-- ${note.replaceAll('"', '\\"')}\n`), note);
    assert.equal((await download("chrome")).json.traceEvents.find((event) => event.name === kind).args.note, note);
    assert.ok((await download("perfetto")).bytes.includes(note));
    const records = linesOf((await download("ndjson")).text).map(JSON.parse);
    assert.ok(
      kind === "left_out"
        ? note.startsWith(`${records.at(-1).left_out.sample} `)
        : records.some(({ detail }) => detail === note),
    );
    assert.ok(
      (await server.get(`${session}/timeline`))[{ damage: "damaged", left_out: "left_out_events" }[kind] ?? kind],
    );
  }
});

test("more open spans than an export can wait for are all still in it", async (t) => {
  const { server, actor, session, download } = await start(t, { wait: "1s" }, { program: "span-actor" });
  await actor.do("begin", 0, "first");
  await actor.do("leak-spans", 66_000);
  await actor.do("end-span", 0);
  await server.post(`${session}/stop`);
  const { traceEvents } = (await download("format=chrome")).json;
  const steps = traceEvents.filter((event) => event.name === "step" && event.args);
  assert.equal(new Set(steps.map((event) => event.args.number)).size, 66_000);
  assert.ok(steps.every((event) => event.args[event.ph === "i" ? "ringside.begin" : "ringside.unfinished"]));
  assert.deepEqual(
    traceEvents.filter((event) => event.name === "titled").map((event) => event.ph),
    ["i", "X"],
  );
});

test("a download is made only as fast as it is read, and says what was deleted meanwhile", async (t) => {
  const { server, actor, session } = await start(t, { wait: "1s" });
  await actor.do("emit", 1, 400_000);
  const response = await server.stalledDownload(`${session}/trace?format=ndjson`);
  await server.expect("DELETE", session);
  const records = linesOf(Buffer.concat(await response.toArray()).toString()).map(JSON.parse);
  // A reader that is at work while the log goes may find several gaps.
  const missing = totalOf(records, "gap");
  assert.ok(missing > 0);
  assert.deepEqual([eventsOf(records).length + missing, records.at(-1).type], [400_000, "end"]);
});

test("downloads past the limit are refused, those that leave make room, and none holds up shutdown", async (t) => {
  const { server, actor, session, download } = await start(t, { wait: "1s" });
  await actor.do("emit", 1, 400_000);
  const stalled = [];
  while (stalled.length < 64) stalled.push(await server.stalledDownload(`${session}/trace?format=ndjson`));
  assert.ok(stalled.every((response) => response.statusCode === 200));
  const refusal = await download("format=csv");
  assert.deepEqual([refusal.status, /64 downloads/.test(refusal.json.detail)], [429, true]);
  for (const response of stalled.slice(1)) response.destroy();
  await waitFor("room", async () => (await download("format=csv&after=399999")).status === 200);
  await server.stop();
  await assert.rejects(stalled[0].toArray(), /aborted/);
});

test("a bad download names its parameter", async (t) => {
  const { server, session } = await start(t);
  const mistakes = {
    "trace?format=xml": /^format: "xml" .*perfetto/,
    "trace?format=csv&filter=a==": /^filter: /,
    "trace?format=text&color=red": /^color: /,
    "trace?from=yesterday": /^from: /,
    "timeline?width=0": /^width: /,
    "events?format=csv": /^format: "csv" .*text/,
  };
  for (const [path, cause] of Object.entries(mistakes)) {
    const { status, json } = await server.request("GET", `${session}/${path}`);
    assert.deepEqual([status, cause.test(json.detail)], [400, true], json.detail);
  }
  assert.equal((await server.request("GET", "/v1/sessions/none/trace")).status, 404);
});
