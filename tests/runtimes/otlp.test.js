// Exports over OTLP/HTTP. The collector is a stand-in, but protoc reads what it gets with OpenTelemetry's own .proto files.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { Actor } from "../support/actor.js";
import { closeOnCleanup, SOURCE, waitFor } from "../support/children.js";
import { flawedSessions } from "../support/flawed-sessions.js";
import { readProtobuf } from "../support/readers.js";
import { Server } from "../support/server.js";
import { ACTIVITY, nanoseconds, REMOTE_PARENT, tellSpanStory } from "../support/span-story.js";
import { eventsOf } from "../support/stream.js";

const PROTOS = process.env.OTLP_PROTOS ?? join(SOURCE, "build/otlp/share/opentelemetry/opentelemetry-proto");
const SECRET = "s3cret-t0ken";
const PROTOBUF = { "content-type": "application/x-protobuf" };

const service = (signal, name) => ({
  schema: [`--proto_path=${PROTOS}`, `opentelemetry/proto/collector/${signal}/v1/${signal}_service.proto`],
  prefix: `opentelemetry.proto.collector.${signal}.v1.Export${name}Service`,
});
const SERVICES = { logs: service("logs", "Logs"), traces: service("trace", "Trace") };

const logsReply = (text) =>
  execFileSync("protoc", [`--encode=${SERVICES.logs.prefix}Response`, ...SERVICES.logs.schema], { input: text });

const attributesOf = ({ attributes = [] }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0] ?? null]));

class Collector {
  posts = [];

  /** `answer` is given each response and the number of its post. Unless it returns true, the post is accepted. */
  static async start(owner, answer = () => false) {
    const collector = Object.assign(new Collector(), { owner });
    const server = createServer(async (request, response) => {
      const body = Buffer.concat(await request.toArray().catch(() => []));
      const post = { url: request.url, headers: request.headers, body, at: performance.now() };
      post.accepted = !answer(response, collector.posts.push(post) - 1);
      if (post.accepted) response.writeHead(200, PROTOBUF).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    closeOnCleanup(owner, server);
    return Object.assign(collector, { url: `http://127.0.0.1:${server.address().port}` });
  }

  /** The accepted log records or spans, each with its `resource` and `scope`. */
  async items(signal) {
    const posts = this.posts.filter((post) => post.accepted && post.url.includes(`/v1/${signal}`));
    const bodies = posts.map(({ body, headers }) => (headers["content-encoding"] === "gzip" ? gunzipSync(body) : body));
    const [resources, scopes, items] =
      signal === "logs" ? ["resource_logs", "scope_logs", "log_records"] : ["resource_spans", "scope_spans", "spans"];
    const { schema, prefix } = SERVICES[signal];
    const lists = [resources, scopes, items, "attributes"];
    const request = await readProtobuf(this.owner, { schema, type: `${prefix}Request`, lists }, Buffer.concat(bodies));
    return (request[resources] ?? []).flatMap((group) =>
      group[scopes].flatMap((scoped) =>
        scoped[items].map((item) => ({
          ...item,
          attributes: attributesOf(item),
          resource: attributesOf(group.resource),
          scope: scoped.scope.name,
        })),
      ),
    );
  }

  numbers = async () => (await this.items("logs")).map((log) => log.attributes.number);
}

async function start(t, answer, spec = {}) {
  const [collector, server] = [await Collector.start(t, answer), await Server.start(t)];
  const actor = await Actor.start(server);
  return { collector, server, actor, session: await server.session({ rundown: "none", ...spec }) };
}

/** Starts an export, and returns a function that waits until it passes a test; by default, until it has finished. */
async function startExport(server, session, body) {
  const { status, headers, text } = await server.request("POST", `${session}/exports`, body);
  assert.equal(status, 201, text);
  const until = (passes = (job) => job.state === "finished") =>
    waitFor(`an export for which ${passes}`, async () => {
      const job = await server.get(headers.location);
      return passes(job) && job;
    });
  return Object.assign(until, { path: headers.location });
}

const exportAll = async (server, session, body) => (await startExport(server, session, { follow: false, ...body }))();
const countsOf = ({ sent, rejected, dropped, queued, retries }) => ({ sent, rejected, dropped, queued, retries });
const NONE = { sent: 0, rejected: 0, dropped: 0, queued: 0, retries: 0 };
const upTo = (count) => Array.from({ length: count }, (_, i) => i);

test("spans keep their ids, parents and times, whatever became of them, and events are logs in their spans", async (t) => {
  const [collector, server] = [await Collector.start(t), await Server.start(t)];
  const { actor, session, records } = await tellSpanStory(server);
  const job = await exportAll(server, session, { url: collector.url, filter: 'event != "numbered"' });
  const [spans, logs] = [await collector.items("traces"), await collector.items("logs")];
  assert.deepEqual(countsOf(job), { ...NONE, sent: spans.length + logs.length });
  assert.equal(new Set(spans.map((span) => span.span_id)).size, 13);

  for (const span of spans) {
    const record = records.find((each) => each.seq === span.attributes["ringside.seq"]);
    const begin = records.find((each) => each.span?.phase === "begin" && each.span.id === span.span_id);
    assert.deepEqual([span.span_id, span.parent_span_id ?? null], [record.span.id, record.span.parent]);
    assert.deepEqual(
      [span.name, span.scope, span.kind, span.attributes.title],
      ["titled", "Test-Spans", "SPAN_KIND_INTERNAL", record.fields?.title],
    );
    assert.equal(
      span.start_time_unix_nano,
      begin ? nanoseconds(begin.time) : nanoseconds(record.time) - BigInt(record.span.duration_ns),
    );
    if (record !== begin) assert.equal(span.end_time_unix_nano, nanoseconds(record.time));
    assert.deepEqual(
      [span.attributes["ringside.unfinished"], span.attributes["ringside.begin_unseen"]],
      [record === begin || undefined, !begin || undefined],
    );
  }
  const titled = Object.fromEntries(spans.map((span) => [span.attributes.title, span]));
  assert.deepEqual(
    [titled.request.trace_id, titled.handed.trace_id, titled.request.parent_span_id],
    [ACTIVITY, ACTIVITY, REMOTE_PARENT],
  );
  assert.match(titled.outer.trace_id, /^[0-9a-f]{32}$/);
  assert.ok(titled.inner.trace_id === titled.outer.trace_id && titled.outer.trace_id !== titled.hung.trace_id);

  const alarm = logs.find((log) => log.attributes.text === "within");
  const { seq, time, process } = eventsOf(records, "alarm")[0];
  assert.deepEqual(alarm, {
    ...{ event_name: "alarm", body: { string_value: "alarm" }, scope: "Test-Events" },
    ...{ time_unix_nano: nanoseconds(time), observed_time_unix_nano: nanoseconds(time) },
    ...{ severity_number: "SEVERITY_NUMBER_ERROR", severity_text: "error" },
    ...{ trace_id: titled.outer.trace_id, span_id: titled.inner.span_id },
    attributes: { text: "within", "ringside.seq": seq, "thread.id": actor.pid, "thread.name": 'main "thread"' },
    resource: {
      "service.name": "story",
      "service.instance.id": process,
      "process.pid": actor.pid,
      "process.runtime.name": "native",
    },
  });
  const lostIn = (items) =>
    items.reduce((sum, item) => sum + ((item.event_name ?? item.name) === "lost" ? item.attributes.count : 0), 0);
  assert.equal(lostIn(logs), records.at(-1).lost);

  const onlySpans = await Collector.start(t);
  await exportAll(server, session, { url: onlySpans.url, signals: ["spans"] });
  assert.deepEqual([await onlySpans.items("logs"), lostIn(await onlySpans.items("traces"))], [[], records.at(-1).lost]);
});

test("a span that ends long after `to` is not taken for unfinished", async (t) => {
  const [collector, server] = [await Collector.start(t), await Server.start(t)];
  const actor = await Actor.start(server, { program: "span-actor" });
  const session = await server.session({ rundown: "none", wait: "1s" });
  await actor.do("begin", 0, "late");
  await actor.do("begin", 1, "endless");
  await actor.do("emit", 0, 1);
  await actor.do("emit", 0, 100_000, 1);
  await actor.do("end-span", 0);
  await actor.do("emit", 0, 100_000, 1);
  const [marker] = eventsOf(await (await server.stream(`${session}/events?follow=false&filter=number==0`)).all());
  await exportAll(server, session, { url: collector.url, signals: ["spans"], to: marker.time });
  const spans = await collector.items("traces");
  assert.deepEqual(
    spans.map(({ attributes }) => [attributes.title, attributes["ringside.unfinished"]]),
    [["endless", true]],
  );
});

test("spans that began long before `from` are in the trace of the outermost", async (t) => {
  const [collector, server] = [await Collector.start(t), await Server.start(t)];
  const actor = await Actor.start(server, { program: "span-actor" });
  const session = await server.session({ rundown: "none", wait: "1s" });
  for (const slot of [0, 1, 2]) await actor.do("begin", slot, `depth${slot}`);
  await actor.do("emit", 0, 100_000, 1);
  await actor.do("emit", 0, 1);
  for (const slot of [2, 1, 0]) await actor.do("end-span", slot);
  const [marker] = eventsOf(await (await server.stream(`${session}/events?follow=false&filter=number==0`)).all());
  await exportAll(server, session, { url: collector.url, from: marker.time });
  const [spans, logs] = [await collector.items("traces"), await collector.items("logs")];
  assert.deepEqual([spans.length, logs.at(-1).attributes.number], [3, 0]);
  assert.ok(logs.every((log) => log.time_unix_nano >= nanoseconds(marker.time)));
  assert.equal(new Set([...spans, ...logs].map((item) => item.trace_id)).size, 1);
});

test("a collector hears that a recording was sampled, damaged or cut short", async (t) => {
  const server = await Server.start(t);
  for (const [kind, session] of Object.entries(await flawedSessions(server))) {
    const collector = await Collector.start(t);
    await exportAll(server, session, { url: collector.url, filter: "number < 0" });
    const note = (await collector.items("logs")).find((log) => log.event_name === kind);
    assert.equal(note.severity_number, "SEVERITY_NUMBER_WARN");
  }
});

test("every type of value is a valid attribute", async (t) => {
  const { collector, server, actor, session } = await start(t);
  await actor.do("extremes");
  await exportAll(server, session, { url: collector.url, compression: "none" });
  assert.equal(collector.posts[0].headers["content-encoding"], undefined);
  const [high, low] = (await collector.items("logs")).map((log) => log.attributes);
  assert.deepEqual(
    [high.flag, high.u32, high.u64, high.i64, high.f64, high.pointer, high.text, high.data],
    [
      true,
      2 ** 32 - 1,
      "18446744073709551615",
      2n ** 63n - 1n,
      1e300,
      "0xffffffffffffffff",
      '"\\\n\x01 é \ufffd',
      "0001ff80",
    ],
  );
  assert.deepEqual([low.flag, low.i8, low.f32, low.f64, low.text], [false, -128, Number.NaN, -Infinity, null]);
});

test("an export follows its session: a full batch goes at once, another after its delay, the rest at the end", async (t) => {
  const { collector, server, actor, session } = await start(t);
  const bySize = await startExport(server, session, { url: collector.url, batch_size: 100, batch_delay: "1m" });
  const slow = await Collector.start(t);
  const byTime = await startExport(server, session, { url: slow.url, batch_delay: "20ms" });
  await actor.do("emit", 1, 250);
  await byTime((job) => job.sent === 250);
  assert.equal((await bySize((job) => job.sent >= 200)).sent, 200);
  assert.equal(collector.posts.length, 2);
  await server.post(`${session}/stop`);
  await Promise.all([bySize(), byTime()]);
  assert.deepEqual([await collector.numbers(), await slow.numbers()], [upTo(250), upTo(250)]);
  assert.equal((await server.get(`${session}/exports`)).exports.length, 2);
});

test("what may be retried is sent again in order, and no sooner than Retry-After says", async (t) => {
  const faults = [
    (response) => response.writeHead(429, { "retry-after": "2" }).end(),
    undefined,
    (response) => response.writeHead(502).end(),
    (response) => response.writeHead(503).end(),
    undefined,
    (response) => response.writeHead(504).end(),
    (response) => response.destroy(),
  ];
  const { collector, server, actor, session } = await start(t, (response, n) => faults[n]?.(response));
  await actor.do("emit", 1, 30);
  const job = await exportAll(server, session, { url: collector.url, batch_size: 10 });
  assert.deepEqual([job.sent, job.dropped, job.retries >= 4], [30, 0, true]);
  assert.deepEqual(await collector.numbers(), upTo(30));
  assert.ok(collector.posts[1].at - collector.posts[0].at >= 2000);
});

test("a partial success and a final answer are counted, and never sent again", async (t) => {
  const partial = logsReply('partial_success { rejected_log_records: 3 error_message: "too old" }');
  const answers = [
    (response) => response.writeHead(400, PROTOBUF).end(Buffer.from("\x08\x03\x12\x08bad data")),
    (response) => response.writeHead(500).end("broken"),
    (response) => response.writeHead(307, { location: "/elsewhere" }).end(),
    (response) => response.writeHead(200, PROTOBUF).end(Buffer.alloc(200_000, 0xff)),
    (response) => response.writeHead(200, PROTOBUF).end(partial),
  ];
  const { collector, server, actor, session } = await start(t, (response, n) => answers[n](response));
  const until = await startExport(server, session, { url: collector.url, batch_size: 10, batch_delay: "1m" });
  await actor.do("emit", 1, 10);
  assert.equal((await until((job) => job.dropped === 10)).last_error, "it answered with status 400: bad data");
  await actor.do("emit", 1, 40);
  await server.post(`${session}/stop`);
  const job = await until();
  assert.deepEqual(countsOf(job), { ...NONE, sent: 17, rejected: 3, dropped: 30 });
  assert.deepEqual([collector.posts.length, /too old/.test(job.last_error)], [5, true]);
});

test("a collector that never answers costs counted drops", async (t) => {
  const { collector, server, actor, session } = await start(t, () => true);
  await actor.do("emit", 1, 30);
  const job = await exportAll(server, session, {
    url: collector.url,
    batch_size: 10,
    timeout: "50ms",
    retry_for: "400ms",
  });
  assert.deepEqual([job.sent, job.dropped, job.queued], [0, 30, 0]);
  assert.match(job.last_error, /Timeout/);
});

test("an export that falls behind its session queues little, and sends and counts the gap", async (t) => {
  let refusing = true;
  const refuse = (response) => refusing && response.writeHead(503).end();
  const { collector, server, actor, session } = await start(t, refuse, { max_bytes: 65536, wait: "1s" });
  const until = await startExport(server, session, { url: collector.url, batch_size: 100 });
  await actor.do("emit", 1, 500);
  await until((job) => job.retries > 0);
  await actor.do("emit", 1, 49_500, 500);
  await server.post(`${session}/stop`);
  assert.ok((await until(() => true)).queued <= 300);
  refusing = false;
  const { gap } = await until();
  const logs = await collector.items("logs");
  const notes = logs.filter((log) => log.event_name === "gap");
  assert.ok(gap > 0 && gap === notes.reduce((sum, note) => sum + note.attributes.count, 0));
  assert.equal(logs.length - notes.length + gap, 50_000);
});

test("credentials reach the collector, and never come back", async (t) => {
  const quote = (response) => response.writeHead(401).end(`${SECRET} and key=${SECRET}2 are no good`);
  const { collector, server, actor, session } = await start(t, quote);
  await actor.do("emit", 1, 1);
  const url = `${collector.url.replace("//", `//me:${SECRET}3@`)}/otlp/?key=${SECRET}2`;
  const job = await exportAll(server, session, { url, headers: { "X-Token": `Bearer ${SECRET}` } });
  const [{ url: path, headers }] = collector.posts;
  assert.deepEqual(
    [path, headers["x-token"], headers["content-type"]],
    [`/otlp/v1/logs?key=${SECRET}2`, `Bearer ${SECRET}`, "application/x-protobuf"],
  );
  assert.equal(headers.authorization, `Basic ${btoa(`me:${SECRET}3`)}`);
  assert.deepEqual([job.url, job.headers, job.dropped], [`${collector.url}/otlp/`, ["X-Token"], 1]);
  assert.match(job.last_error, /401: \*+ and .* are no good/);
  assert.ok(!(JSON.stringify(job) + server.child.errors).includes(SECRET));
});

test("a bad export names its field, shows no secret, and creates nothing", async (t) => {
  const { collector, server, session } = await start(t);
  const mistakes = [
    [{ url: undefined }, /^url: /],
    [{ url: `file://${server.folder}/${SECRET}` }, /^url: .*http/],
    [{ url: `${collector.url}/a b?${SECRET}` }, /^url: /],
    [{ headers: { Authorization: `${SECRET}\r\nX-More: 1` } }, /^headers\.Authorization: /],
    [{ headers: { [`Authorization: ${SECRET}`]: "x" } }, /^headers: /],
    [{ headers: `Authorization: ${SECRET}` }, /^headers: /],
    [{ headers: { "content-length": "1" } }, /sets this header itself/],
    [{ signals: ["metrics"] }, /^signals: "metrics"/],
    [{ signals: [] }, /^signals: /],
    [{ batch_size: 0 }, /^batch_size: /],
    [{ batch_delay: "1ns" }, /^batch_delay: /],
    [{ filter: "a ==" }, /^filter: /],
    [{ to: "2030-01-01T00:00:00Z", follow: true }, /^follow: /],
    [{ endpoint: "x" }, /endpoint/],
  ];
  for (const [body, cause] of mistakes) {
    const { status, json, text } = await server.request("POST", `${session}/exports`, { url: collector.url, ...body });
    assert.deepEqual([status, cause.test(json.detail), text.includes(SECRET)], [400, true, false], text);
  }
  assert.deepEqual([await server.get(`${session}/exports`), collector.posts], [{ exports: [] }, []]);
});

test("exports are limited in number, and a deleted one makes room and sends no more", async (t) => {
  const { collector, server, actor, session } = await start(t);
  const jobs = [];
  while (jobs.length < 64) jobs.push(await startExport(server, session, { url: collector.url }));
  assert.equal((await server.request("POST", `${session}/exports`, { url: collector.url })).status, 429);
  for (const { path } of jobs) await server.expect("DELETE", path);
  assert.equal((await server.request("GET", jobs[0].path)).status, 404);
  await actor.do("emit", 1, 3);
  await server.post(`${session}/stop`);
  await exportAll(server, session, { url: collector.url });
  assert.deepEqual(await collector.numbers(), upTo(3));
});

test("SIGTERM sends what is waiting, and a collector that hangs does not hold it up", async (t) => {
  const { collector, server, actor, session } = await start(t);
  const hung = await Collector.start(t, () => true);
  await startExport(server, session, { url: collector.url, batch_delay: "1m" });
  await startExport(server, session, { url: hung.url, batch_size: 1, timeout: "1m" });
  await actor.do("emit", 1, 20);
  await server.stop();
  assert.deepEqual(await collector.numbers(), upTo(20));
});
