// An installed copy, used as a new user would: pkg-config, both compilers, both languages, curl.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { BUILD, makeFolder, output, run, SOURCE, waitFor } from "../support/children.js";
import { Server, TOKEN } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const EXAMPLE = join(SOURCE, "tests/programs/shop_example.c");
const STRICT = ["-O2", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"];
const COMPILERS = [
  ["gcc", "-std=c11"],
  ["clang", "-std=c11"],
  ["g++", "-xc++", "-std=c++17"],
  ["clang++", "-xc++", "-std=c++17"],
];

const cleanups = [];
const everyTest = { after: (step) => cleanups.push(step) };
let root;
let libdir;

before(async () => {
  root = makeFolder(everyTest);
  await output(everyTest, "make", ["-C", BUILD, "install", `DESTDIR=${root}`]);
  libdir = join(root, "usr/local/lib");
});
after(() => Promise.all(cleanups.map((step) => step())));

async function pkgConfig(t, ...options) {
  const env = { PKG_CONFIG_PATH: join(libdir, "pkgconfig") };
  return (await output(t, "pkg-config", ["--define-prefix", ...options, "ringside"], { env })).trim().split(/ +/);
}

async function build(t, [compiler, ...flags], isStatic = false) {
  const program = join(makeFolder(t), "shop");
  const library = await pkgConfig(t, "--cflags", "--libs", ...(isStatic ? ["--static"] : []));
  await output(t, compiler, [
    ...flags,
    ...STRICT,
    EXAMPLE,
    "-o",
    program,
    ...library,
    ...(isStatic ? [] : [`-Wl,-rpath,${libdir}`]),
  ]);
  return program;
}

test("the example gives its record through curl and through a WebSocket", async (t) => {
  const [server, program] = [await Server.start(t), await build(t, ["cc"])];
  const curl = server.spawn("curl", [
    "-sN",
    "--noproxy",
    "*",
    "-u",
    `:${TOKEN}`,
    `${server.url}/v1/events?process=shop`,
  ]);
  await waitFor("curl's session", async () => (await server.get("/v1/sessions")).sessions.length === 1);
  const webSocket = await server.webSocket("/v1/events?process=shop");
  const { pid } = server.spawn(program, []);

  const line = await curl.readLine();
  const { time, process } = JSON.parse(line);
  assert.equal(
    line,
    `{"type":"event","seq":1,"time":"${time}","process":"${process}","pid":${pid},"tid":${pid},"provider":"Acme-Shop",` +
      '"event":"order_placed","level":"info","fields":{"id":42,"customer":"Ada","total":9.5}}',
  );
  assert.equal(JSON.stringify(await webSocket.find((record) => record.seq === 1)), line);
});

const BUILDS = [
  ...COMPILERS,
  ["gcc", "-static"],
  ["gcc", "-static-pie", "-flto", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-s"],
  ["clang", "-fuse-ld=lld", "-flto", "-fvisibility=hidden", "-Wl,--gc-sections,-z,start-stop-gc"],
];

for (const command of BUILDS) {
  test(`the same events come from: ${command.join(" ")}`, async (t) => {
    const server = await Server.start(t);
    const program = await build(t, command, command[1].startsWith("-static"));
    const session = await server.session();
    assert.equal((await server.spawn(program, []).wait()).status, 0);
    assert.deepEqual(
      eventsOf(await server.finish(session)).map((event) => event.fields),
      [
        { id: 42, customer: "Ada", total: 9.5 },
        {
          a: true,
          b: 2,
          c: 3,
          d: 4,
          e: 5,
          f: 6,
          g: 7,
          h: 8,
          i: 9,
          j: 10,
          k: 11,
          l: "0x0",
          m: "13",
          n: "MTQ=",
          int: 15,
          INFO: 16,
        },
        {},
      ],
    );
  });
}

test("a wrong type, count, level or id does not compile", async (t) => {
  const cflags = await pkgConfig(t, "--cflags");
  const statements = [
    "RINGSIDE_EMIT(shop, order_placed, 42, 7, 9.5)",
    'RINGSIDE_EMIT(shop, order_placed, "42", "Ada", 9.5)',
    "RINGSIDE_EMIT(shop, order_placed, 42, &value, 9.5)",
    'RINGSIDE_EMIT(shop, order_placed, 42, "Ada")',
    "RINGSIDE_EMIT(shop, closed, 0)",
    "RINGSIDE_EMIT(shop, unknown)",
  ];
  const declarations = [
    "other, 1, INFO, 0",
    "other, 4, LOUD, 0",
    "other, 4, INFO, 0, (int, a)",
    `other, 4, INFO, 0${", (u8, a)".repeat(17)}`,
  ];
  const source = readFileSync(EXAMPLE, "utf8");
  for (const [compiler, ...flags] of COMPILERS) {
    const compiles = async (text) => {
      const script = 'printf %s "$SOURCE" | "$@"';
      return (
        (
          await run(t, "sh", ["-c", script, "sh", compiler, "-xc", ...flags, ...cflags, "-fsyntax-only", "-"], {
            env: { SOURCE: text },
          })
        ).status === 0
      );
    };
    const declaring = (event) => `${source}RINGSIDE_EVENT(shop, ${event});\n`;
    assert.ok(await compiles(declaring("other, 4, INFO, 0")));
    for (const mistake of statements)
      assert.ok(!(await compiles(`#define MISTAKE ${mistake}\n${source}`)), `${compiler}: ${mistake}`);
    for (const mistake of declarations) assert.ok(!(await compiles(declaring(mistake))), `${compiler}: ${mistake}`);
  }
});

test("the libraries need libc alone, and export what the headers declare and nothing else", async (t) => {
  const dynamic = await output(t, "readelf", ["--dynamic", join(libdir, "libringside.so")]);
  assert.deepEqual(
    [...dynamic.matchAll(/NEEDED.*\[(lib.*)\]/g)].map((match) => match[1]),
    ["libc.so.6"],
  );
  assert.match(dynamic, /NODELETE/);

  const headers = ["ringside.h", "ringside_macros.h"].map((name) =>
    readFileSync(join(root, "usr/local/include", name), "utf8"),
  );
  const declared = [...headers.join().matchAll(/^RINGSIDE_API [^(]*?(\w+)\(/gm)].map((match) => match[1]).sort();
  for (const [library, option] of [
    ["libringside.so", "--dynamic"],
    ["libringside.a", "--extern-only"],
  ]) {
    const symbols = await output(t, "nm", [option, "--defined-only", join(libdir, library)]);
    assert.deepEqual([...symbols.matchAll(/ [B-Z] (\w+)/g)].map((match) => match[1]).sort(), declared, library);
  }
});
