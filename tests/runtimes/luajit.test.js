// The LuaJIT adapter, checked against what `luajit -jdump` says of the same process.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { RINGSIDE, run } from "../support/children.js";
import { companion, lineOf, program, Subject } from "../support/runtimes.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const SUBJECT = program("subject.lua");
const LOOP = lineOf("subject.lua", "-- loop");

async function setUp(t, ...options) {
  const server = await Server.start(t);
  return { server, lua: await Subject.run(server, ["luajit", ...options, SUBJECT]) };
}

async function evaluate(server, args, env) {
  const child = server.spawn(RINGSIDE, ["run", "luajit", ...args], { env });
  return { pid: child.pid, ...(await child.wait()) };
}

const traces = (symbols) => symbols.filter(({ kind }) => kind === "method").sort((a, b) => a.method_id - b.method_id);

test("a trace has its number, kind and the source line where it starts", async (t) => {
  const { server, lua } = await setUp(t);
  await lua.do("heat");
  const [root, side] = traces(await lua.symbols());
  assert.deepEqual([root.name, root.tier, root.module], [`TRACE_1::${SUBJECT}:${LOOP}`, "root", SUBJECT]);
  assert.deepEqual([side.name, side.tier], [`TRACE_2::${SUBJECT}:${lineOf("subject.lua", "-- branch")}`, "side"]);
  const { file, line } = (await lua.bytesOf(root)).at(-1);
  assert.deepEqual([file, line], [SUBJECT, LOOP]);
  assert.equal((await server.process(lua.pid)).runtime, "luajit");

  assert.equal(await lua.end(), "");
  await server.exited(lua.pid);
  assert.deepEqual(traces(await lua.symbols()).slice(0, 2), [root, side]);
});

test("traces and exit stubs lie where -jdump shows them, which keeps working", async (t) => {
  const server = await Server.start(t);
  const dump = join(server.folder, "dump");
  const lua = await Subject.run(server, ["luajit", `-jdump=mT,${dump}`, SUBJECT]);
  await lua.do("heat", "guards");
  await lua.end();
  const text = readFileSync(dump, "utf8");

  // The dump prints only the low 32 bits of an address.
  const low = ({ start }) => Number(BigInt.asUintN(32, BigInt(start)));
  const symbols = await lua.symbols();
  const dumped = [...text.matchAll(/^---- TRACE (\d+) mcode (\d+)\n(\w+) /gm)];
  assert.ok(dumped.length >= 3);
  assert.deepEqual(
    traces(symbols).map((trace) => [trace.method_id, trace.size, low(trace)]),
    dumped.map(([, number, size, start]) => [Number(number), Number(size), low({ start: `0x${start}` })]),
  );

  const stubs = new Map(symbols.filter(({ kind }) => kind === "stub").map((stub) => [low(stub), stub.name]));
  const exits = [...text.matchAll(/(0x\w+)\t->(\d+)$/gm)];
  assert.ok(exits.some(([, , exit]) => Number(exit) >= 32));
  for (const [, start, exit] of exits) assert.equal(stubs.get(low({ start })), `exit ${exit}`);
});

test("a flush unloads all code, and an old address still resolves at its time", async (t) => {
  const { server, lua } = await setUp(t);
  const session = await server.session({ providers: [{ name: "Ringside-LuaJIT" }] });
  await lua.do("heat");
  const before = traces(await lua.symbols());
  await lua.do("flush");
  assert.deepEqual(await lua.symbols(), []);
  await lua.do("guards");
  const after = await lua.symbols();
  assert.equal(traces(after)[0].name, "TRACE_1::(string):1");
  assert.ok(after.some(({ name }) => name === "exit 0"));

  const records = await server.finish(session);
  const [root, side] = eventsOf(records, "trace_compiled");
  assert.deepEqual(root.fields, { trace: 1, file: SUBJECT, line: LOOP, parent: 0, link: "loop", size: before[0].size });
  assert.equal(side.fields.parent, 1);
  assert.deepEqual(eventsOf(records, "flush")[0].fields, { traces: before.length });
  assert.equal((await server.resolve(lua.pid, [before[0].start], [root.time]))[0].name, before[0].name);
});

test("an aborted trace is an event with the place and reason that -jv prints", async (t) => {
  const { server, lua } = await setUp(t, "-jv");
  const session = await server.session({ providers: [{ name: "Ringside-LuaJIT" }] });
  await lua.do("abort");
  const [{ fields }] = eventsOf(await server.finish(session), "trace_aborted");
  assert.deepEqual([fields.file, fields.line], [SUBJECT, lineOf("subject.lua", "-- closure")]);
  assert.match(fields.reason, /^NYI: bytecode \w+$/);
  assert.ok((await lua.end()).includes(`-- ${fields.reason}`));
});

test("the program sees the same arguments, modules, globals and trace handlers as without the adapter", async (t) => {
  const server = await Server.start(t);
  const script = join(server.folder, "look.lua");
  writeFileSync(
    script,
    `local function keys(t) local k = {} for key in pairs(t) do k[#k + 1] = tostring(key) end
       table.sort(k) return table.concat(k, " ") end
     local seen = {}
     local function handler(what) seen[#seen + 1] = what end
     jit.attach(handler, "trace") for i = 1, 100 do end
     jit.attach(handler) for i = 1, 100 do end
     print(table.concat(seen, " ")) jit.off()
     print(keys(arg), keys(package.loaded), keys(_G), keys(jit))
     os.exit(3)`,
  );
  const { pid, ...result } = await evaluate(server, [script, "one"]);
  assert.deepEqual(result, await run(t, "luajit", [script, "one"]));
  assert.match(result.output, /^start stop\n/);
  await server.exited(pid);
  assert.equal(traces(await server.symbols(pid)).length, 2);
});

test("the user's own LUA_INIT still runs, as code or as a file", async (t) => {
  const server = await Server.start(t);
  const file = join(server.folder, 'in "it.lua');
  writeFileSync(file, "mine = 'file'");
  const cases = { "(function() mine = 'code' end)() -- done": "code\n", [`@${file}`]: "file\n" };
  for (const [LUA_INIT, expected] of Object.entries(cases)) {
    const { pid, output, errors } = await evaluate(server, ["-e", "print(mine)"], { LUA_INIT });
    assert.deepEqual([output, errors, (await server.exited(pid)).runtime], [expected, "", "luajit"]);
  }
});

test("-E, which keeps the adapter out, costs a notice, but not as an argument of the script", async (t) => {
  const server = await Server.start(t);
  const barred = await evaluate(server, ["-E", "-e", "print(1)"]);
  assert.deepEqual([barred.status, barred.output], [0, "1\n"]);
  assert.match(barred.errors, /running without the luajit adapter, which -E keeps out/);
  assert.equal((await evaluate(server, ["/dev/null", "-E"])).errors, "");
});

test("as a module in a program that embeds LuaJIT, closing the state unloads its code", async (t) => {
  const server = await Server.start(t);
  const session = await server.session({ providers: [{ name: "Ringside-Code" }], rundown: "none" });
  const source = `package.cpath = [[${companion("lib?-luajit.so")}]] require("ringside") for i = 1, 100 do end`;
  const lua = server.spawn("luajit", ["-e", source]);
  assert.equal((await lua.wait()).status, 0);
  await server.exited(lua.pid);
  assert.deepEqual(await server.symbols(lua.pid), []);
  assert.ok(eventsOf(await server.finish(session), "load").some(({ fields }) => fields.name.startsWith("TRACE_1::")));
});
