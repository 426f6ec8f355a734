// However one program is built, a listener and the server decode the same events from it.
import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { test } from "node:test";
import { makeFolder, output, run, SOURCE } from "../support/children.js";
import { COMPILERS, installOnce, STRICT } from "../support/installation.js";
import { comparable, listened } from "../support/listened.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const HOST = join(SOURCE, "tests/programs/matrix_host.c");
const WORKLOAD = ["tests/programs/matrix_workload.c", "contrib/pool/pool.c", "contrib/pool/tally.c"].map((path) =>
  join(SOURCE, path),
);
const COMMON = [...STRICT, "-D_GNU_SOURCE", "-pthread", `-I${SOURCE}`];
const [GCC, CLANG, GXX, CLANGXX] = COMPILERS;
const COLLECTED = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"];
const LLD = ["-fuse-ld=lld", "-Wl,-z,start-stop-gc"];
const [ROUNDS, JOBS] = [2, 100];

const installation = installOnce();

const linkageOf = (flags) => (flags.some((flag) => flag.startsWith("-static")) ? "static" : "shared");

/** Each builds the program at `path`, and returns its arguments. */
const SHAPES = {
  async program(t, [compiler, ...flags], path) {
    const library = await installation.flags(t, linkageOf(flags));
    await output(t, compiler, [...flags, ...COMMON, HOST, ...WORKLOAD, "-o", path, ...library]);
    return [];
  },
  async archive(t, [compiler, ...flags], path) {
    const cwd = makeFolder(t);
    const forCompiling = flags.filter((flag) => !/^-(Wl|static|fuse|s$)/.test(flag));
    await output(t, compiler, [...forCompiling, ...COMMON, ...(await installation.flags(t)), "-c", ...WORKLOAD], {
      cwd,
    });
    await output(t, "ar", ["crs", "libworkload.a", ...WORKLOAD.map((file) => `${basename(file, ".c")}.o`)], { cwd });
    const library = await installation.flags(t, linkageOf(flags));
    await output(t, compiler, [...flags, ...COMMON, HOST, "-o", path, `-L${cwd}`, "-lworkload", ...library]);
    return [];
  },
  async "plug-in"(t, [compiler, ...flags], path) {
    const library = await installation.flags(t, "shared");
    await output(t, compiler, [...flags, ...COMMON, "-shared", "-fPIC", ...WORKLOAD, "-o", `${path}.so`, ...library]);
    await output(t, compiler, [...flags, ...COMMON, "-DPLUG_IN", HOST, "-o", path, ...library, "-ldl"]);
    return [`${path}.so`];
  },
};

const BUILDS = [
  ...[GCC, CLANG].flatMap((compiler) => [
    ["program", ...compiler],
    ["program", ...compiler, "-static"],
    ["program", ...compiler, "-static-pie", "-fPIE"],
    ["program", ...compiler, ...COLLECTED, "-s"],
    ["archive", ...compiler, ...COLLECTED],
    ["plug-in", ...compiler],
  ]),
  ["program", ...GCC, "-flto=auto"],
  ["program", ...GCC, "-flto=auto", "-static-pie", "-fPIE", ...COLLECTED, "-s"],
  ["program", ...GCC, ...LLD, ...COLLECTED],
  ["program", ...CLANG, "-flto", ...LLD, ...COLLECTED, "-fvisibility=hidden"],
  ["program", ...CLANG, "-flto=thin", ...LLD, ...COLLECTED, "-static", "-s"],
  ["program", ...GXX],
  ["program", ...CLANGXX],
  ["archive", ...GXX, "-flto=auto", "-static", ...COLLECTED, "-s"],
  ["plug-in", ...GXX, "-flto=auto", ...COLLECTED, "-fvisibility=hidden", "-s"],
  ["plug-in", ...CLANGXX, "-flto", ...LLD, ...COLLECTED, "-fvisibility=hidden", "-s"],
];

const WIDEST = {
  ...{ a: true, b: 2, c: 3, d: 4, e: 5, f: -6, g: -7, h: -8, i: -9, j: 10.5, k: 11.25 },
  ...{ l: "0x0", m: "13", n: "MTQ=", int: 15, INFO: 16 },
};
const ONE_ROUND = [
  ["bare", "begin", {}],
  ["labelled", "begin", { label: "text", flag: true }],
  ["widest", "inside", WIDEST],
  ["bare", "begin", {}],
  ["empty", "inside", {}],
  ["bare", "end", {}],
  [null, "inside", "AQI="],
  ["labelled", "end", { label: "text", flag: true }],
  ["bare", "end", {}],
];
const TALLY = `packed ${JOBS}, enqueued ${JOBS}, dequeued ${JOBS} (${JOBS} in an activity), missed 0, all paired\n`;

async function check(t, shape, command) {
  const [server, program] = [await Server.start(t), join(makeFolder(t), "matrix")];
  const args = await SHAPES[shape](t, command, program);

  const alone = await run(t, program, args, { env: { RINGSIDE_SOCKET: join(server.folder, "nobody.sock") } });
  assert.deepEqual([alone.status, alone.errors], [0, TALLY.repeat(ROUNDS)]);

  const session = await server.session();
  const result = await server.spawn(program, args).wait();
  assert.deepEqual([result.status, result.errors], [0, TALLY.repeat(ROUNDS)]);
  const records = await server.finish(session);
  assert.deepEqual(comparable(listened(result.output)), comparable(records));
  assert.equal(listened(alone.output).length, listened(result.output).length);
  assert.deepEqual(
    eventsOf(records)
      .filter(({ provider, role }) => provider !== "Example-Pool" && !role)
      .map(({ event, span, fields, raw }) => [event, span.phase, fields ?? raw]),
    [...ONE_ROUND, ...ONE_ROUND],
  );
  assert.equal(eventsOf(records, "dequeue").length, ROUNDS * JOBS);

  const { id, undecodable } = await server.exited("matrix");
  assert.equal(undecodable, ROUNDS);
  const { counters } = await server.get(`/v1/processes/${id}/counters`);
  assert.deepEqual(Object.fromEntries(counters.map(({ name, value }) => [name, value])), {
    rounds: ROUNDS,
    level: 2 * ROUNDS,
    completed: ROUNDS * JOBS,
    queued: 0,
  });
  const { providers } = await server.get(`/v1/processes/${id}/providers`);
  assert.deepEqual(
    providers.find(({ name }) => name === "Test-Matrix").events.map(({ name, role }) => `${role} ${name}`),
    [
      "event empty",
      "event widest",
      "event never_written",
      "span bare",
      "span labelled",
      "counter rounds",
      "gauge level",
    ],
  );
}

for (const [shape, ...command] of BUILDS) test(`${shape}: ${command.join(" ")}`, (t) => check(t, shape, command));
