// The C examples of the manual's guides. Each page's are put together into a program, whose effects are checked.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { output, RINGSIDE } from "../support/children.js";
import { installOnce } from "../support/installation.js";
import { allExamplesOf, examplesOf } from "../support/manual.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const installation = installOnce();

const HEADERS = ["pthread", "ringside", "ringside_listeners", "ringside_replay", "stdio", "string"]
  .map((name) => `#include <${name}.h>\n`)
  .join("");
const SHOP = examplesOf("docs/events.md", "c")[0].split("int main")[0];

async function build(server, name, source, ...flags) {
  const path = join(server.folder, name);
  writeFileSync(`${path}.c`, HEADERS + source);
  const linking = await installation.flags(server.owner, "shared");
  await output(server.owner, "cc", ["-Wall", "-Werror", `${path}.c`, "-o", path, ...flags, ...linking]);
  return path;
}

/** Runs the program under a session, and returns {server, text, events}. */
async function play(t, source) {
  const server = await Server.start(t);
  const path = await build(server, "example", source);
  const session = await server.session({ rundown: "none" });
  const text = await output(t, path, [], { env: server.env });
  return { server, text, events: eventsOf(await server.finish(session)) };
}

const fieldsOf = (events, name) => events.filter(({ event }) => event === name).map(({ fields }) => fields);

test("events, by macro and made at run time", async (t) => {
  const example = allExamplesOf(t, "docs/events.md", "c");
  const first = example("int main");
  assert.equal(examplesOf("README.md", "c")[0], first.replace(/^\/\*.*\n/m, ""));
  const more = `${example("ringside_event_create")} RINGSIDE_EMIT(shop, cache_probed, 7, 1); }\n`;
  const source = first.replace("int main", `${example("RINGSIDE_COARSE_EVENT")}int main`).replace(/}\n$/, more);
  const { events } = await play(t, source);
  assert.deepEqual(
    events.map(({ fields }) => fields),
    [{ id: 42, customer: "Ada", total: 9.5 }, { line: 12 }, { key: 7, hit: true }],
  );
  assert.equal(events[2].clock, "coarse");
});

test("spans, activities and counters", async (t) => {
  const example = allExamplesOf(t, "docs/spans.md", "c");
  const [counters, changes] = example("RINGSIDE_COUNTER(").split("\n\n");
  const { server, text, events } = await play(
    t,
    `${SHOP}${example("void check_out")}${counters}
    int main(void) {
      struct { struct ringside_activity activity; } queued, *item = &queued;
      const char *incoming_traceparent = "00-${"1".repeat(32)}-${"2".repeat(16)}-01";
      uint64_t order = 42;
      ringside_start(NULL);
      { ${example("where the work arrives")} check_out(order); }
      { ${example("incoming_traceparent")} puts(outgoing_traceparent); }
      ${changes}
    }`,
  );
  const [begin, placed, end, joined] = events.filter(({ span }) => span);
  assert.deepEqual([placed.span, end.span.phase], [{ id: begin.span.id, phase: "inside" }, "end"]);
  assert.match(placed.activity, /^[0-9a-f]{32}$/);
  assert.equal(joined.span.parent, "2".repeat(16));
  assert.equal(text, `00-${"1".repeat(32)}-${joined.span.id}-01\n`);
  const { counters: read } = await server.get("/v1/processes/example/counters");
  assert.equal(read.find(({ name }) => name === "orders_fulfilled").value, 1);
});

test("a listener", async (t) => {
  const [callback, use] = allExamplesOf(t, "docs/listeners.md", "c")("on_record").split("\n\n");
  const emit = 'RINGSIDE_EMIT(shop, order_placed, 42, "Ada", 9.5);';
  const { text } = await play(t, `${SHOP}${callback} int main(void) { ${use.replace("/* ... */", emit)} }`);
  assert.equal(text, "order_placed by Ada\n");
});

test("a runtime's heaps, blocks, lines, moves, enumerator and events", async (t) => {
  const example = allExamplesOf(t, "docs/runtimes.md", "c");
  const [enumerator, setEnumerator] = example("static int enumerate").split("\n\n");
  const [declarations, emit] = example("RINGSIDE_PROVIDER").split("\n\n");
  const { server, events } = await play(
    t,
    `struct code { struct code *next; char *start; size_t size; const char *name; uint64_t id; };
    static struct code_table { pthread_mutex_t lock; struct code *first; } only, *table = &only;
    ${enumerator}\n${declarations}
    int main(void) {
      char *base = (char *)0x10000, *start = base, *from = base + 256, *to = base + 512;
      size_t reserved_bytes = 4096, size = 64, count = 1000;
      ${example("ringside_start")}
      ${example("ringside_code_heap_create")}
      { char *start = from; ${example("ringside_code_line")} }
      ${example("ringside_code_move")}
      heap = ringside_code_heap_create("dispatch stubs", base += reserved_bytes, reserved_bytes);
      ${example("RINGSIDE_CODE_BLOCK")}
      struct code *method = &(struct code){.name = "fib", .id = 7};
      ${emit}
      heap = ringside_code_heap_create("listed", NULL, 0);
      return ${setEnumerator}
    }`,
  );
  assert.deepEqual(fieldsOf(events, "tier_up"), [{ method_id: 7, name: "fib", count: 1000 }]);
  assert.deepEqual(
    fieldsOf(events, "unload").map(({ name }) => name),
    ["fib"],
  );
  const [moved, stub, block] = await server.resolve("example", [0x10200 + 40, 0x11000, 0x11020]);
  assert.deepEqual(
    moved.frames.map(({ line }) => line),
    [3, 13],
  );
  assert.deepEqual([stub.name, block.name, block.size], ["dispatch stub: Link.next", "dispatch stubs", 64]);
});

test("PGO counters are counted and read", async (t) => {
  const example = allExamplesOf(t, "docs/pgo.md", "c");
  const body = example("ringside_pgo_allocate") + example("ringside_pgo_read");
  assert.equal((await play(t, `int main(void) { uint64_t circle = 100; ${body} }`)).text, "Circle 100%\n");
});

test("a compiler records a compilation, and its plug-in replays it", async (t) => {
  const example = allExamplesOf(t, "docs/replay.md", "c");
  const server = await Server.start(t);
  const runtime = await build(
    server,
    "runtime",
    `int main(void) {
      const char *method_name = "area", *bytecode = "ab", *path = "area.src", *contents = "cd", *code = "\\xc3";
      size_t bytecode_size = 2, size = 2, code_size = 1, field = 1, offset = 8;
      ${example("RINGSIDE_COLLECTING")}
    }`,
  );
  const result = 'static struct ringside_compilation_result result = {sizeof result, .code = "\\xc3", .code_size = 1};';
  const plugin = await build(server, "acme.so", `${result}\n${example("ringside_plugin")}`, "-shared", "-fPIC");
  const collection = join(server.folder, "acme.rsc");
  await output(t, RINGSIDE, ["collect", "-o", collection, "--", runtime]);
  assert.match(await output(t, RINGSIDE, ["replay", "--plugin", plugin, collection]), /1 identical/);
});
