// An installed copy, used as a new user would: pkg-config, both compilers, both languages, curl.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makeFolder, output, run, SOURCE, waitFor } from "../support/children.js";
import { COMPILERS, installOnce, STRICT } from "../support/installation.js";
import { Server, TOKEN } from "../support/server.js";

const EXAMPLE = join(SOURCE, "tests/programs/shop_example.c");

const installation = installOnce();

test("the example gives its record through curl and through a WebSocket", async (t) => {
  const [server, program] = [await Server.start(t), join(makeFolder(t), "shop")];
  await output(t, "cc", [...STRICT, EXAMPLE, "-o", program, ...(await installation.flags(t, "shared"))]);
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

test("a wrong type, count, role, level or id does not compile", async (t) => {
  const cflags = await installation.flags(t);
  const statements = [
    "RINGSIDE_EMIT(shop, order_placed, 42, 7, 9.5)",
    'RINGSIDE_EMIT(shop, order_placed, "42", "Ada", 9.5)',
    "RINGSIDE_EMIT(shop, order_placed, 42, &value, 9.5)",
    'RINGSIDE_EMIT(shop, order_placed, 42, "Ada")',
    "RINGSIDE_EMIT(shop, closed, 0)",
    "RINGSIDE_EMIT(shop, unknown)",
    "RINGSIDE_EMIT(shop, checkout, 42)",
    "RINGSIDE_SPAN_SCOPE(shop, closed)",
    'RINGSIDE_SPAN_SCOPE(shop, checkout, "42")',
    "RINGSIDE_SPAN_SCOPE(shop, checkout)",
    "RINGSIDE_GAUGE_SET(shop, orders, 1)",
    "RINGSIDE_COUNTER_ADD(shop, closed, 1)",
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
    assert.ok(await compiles(`#define MISTAKE RINGSIDE_SPAN_SCOPE(shop, checkout, 42)\n${source}`));
    for (const mistake of statements)
      assert.ok(!(await compiles(`#define MISTAKE ${mistake}\n${source}`)), `${compiler}: ${mistake}`);
    for (const mistake of declarations) assert.ok(!(await compiles(declaring(mistake))), `${compiler}: ${mistake}`);
  }
});

test("the libraries need libc alone, and export what the headers declare and nothing else", async (t) => {
  const { root, libdir } = installation;
  const dynamic = await output(t, "readelf", ["--dynamic", join(libdir, "libringside.so")]);
  assert.deepEqual(
    [...dynamic.matchAll(/NEEDED.*\[(lib.*)\]/g)].map((match) => match[1]),
    ["libc.so.6"],
  );
  assert.match(dynamic, /NODELETE/);

  const headers = readdirSync(join(root, "usr/local/include")).map((name) =>
    readFileSync(join(root, "usr/local/include", name), "utf8"),
  );
  const declarations = /^RINGSIDE_API [^(]*?(\w+)\(|^extern .* (ringside_private_\w+);/gm;
  const declared = [...headers.join().matchAll(declarations)].map((match) => match[1] ?? match[2]).sort();
  for (const [library, option] of [
    ["libringside.so", "--dynamic"],
    ["libringside.a", "--extern-only"],
  ]) {
    const symbols = await output(t, "nm", [option, "--defined-only", join(libdir, library)]);
    assert.deepEqual([...symbols.matchAll(/ [B-Z] (\w+)/g)].map((match) => match[1]).sort(), declared, library);
  }
});
