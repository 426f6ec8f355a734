// Native code has names too, whatever becomes of its files and its process.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makeFolder, output, waitFor } from "../support/children.js";
import {
  buildLibrary,
  C_SOURCE,
  CXX_SOURCE,
  checkAgainstBinutils,
  deepestStack,
  functionsOf,
  HOST,
  NativeHost,
  setUp,
} from "../support/native.js";
import { childrenOf, descriptorsOf } from "../support/proc.js";
import { hex, Server } from "../support/server.js";

const named = (t, folder, name) => buildLibrary(t, join(folder, `${name}.so`), { flags: [`-DENTRY=${name}`] });
const verdict = ({ name, status, uncertain }) => [name ?? status ?? null, uncertain];
const startOf = async (t, file, name) => (await functionsOf(t, file)).find((entry) => entry.name === name).start;

/** A process in a user namespace has no privilege over /proc/PID/map_files, even when root runs the tests. */
const inNamespace = (script) => ["unshare", "--map-root-user", "--mount", "sh", "-ec", `${script}\nexec "$0" "$@"`];

const symbolizersOf = ({ child }) => childrenOf(child.pid);
const openFiles = ({ child }) => descriptorsOf(child.pid).map(({ target }) => target);

/** Moves a library's symbols and DWARF to `debugFile`. */
async function splitLibrary(t, library, debugFile, { link }) {
  fs.mkdirSync(join(debugFile, ".."), { recursive: true });
  await output(t, "objcopy", ["--only-keep-debug", library, debugFile]);
  await output(t, "objcopy", ["--strip-all", ...(link ? [`--add-gnu-debuglink=${debugFile}`] : []), library]);
}

test("every byte of a C library has the function, file, line and inlined frames that binutils find", async (t) => {
  const { host, folder } = await setUp(t);
  const library = await buildLibrary(t, join(folder, 'a "quoted" library.so'));
  const symbols = await checkAgainstBinutils(t, host, await host.ask("open", library), library);
  assert.deepEqual(deepestStack(symbols).slice(0, 2), ["innermost", "middle"]);
  const [, buildId] = (await output(t, "readelf", ["--notes", library])).match(/Build ID: (\w+)/);
  for (const { module, build_id, file } of symbols)
    assert.deepEqual([module, build_id, file], [library, buildId, C_SOURCE]);
});

test("C++ names are demangled as c++filt does, in inlined frames too", async (t) => {
  const { host, folder } = await setUp(t);
  const library = await buildLibrary(t, join(folder, "a.so"), {
    compiler: "c++",
    source: CXX_SOURCE,
    flags: ["-gdwarf-4"], // addr2line 2.40 takes the wrong file from some tables of version 5
  });
  const symbols = await checkAgainstBinutils(t, host, await host.ask("open", library), library);
  const checkout = symbols.find(({ name }) => name === "shop::checkout(char const*)");
  assert.equal(checkout.linkage_name, "_ZN4shop8checkoutEPKc");
  assert.ok(deepestStack(symbols).length > 4);
});

test("an entry of the PLT is named as objdump names it, and the code for lazy binding after its section", async (t) => {
  const { host, folder } = await setUp(t);
  const library = await buildLibrary(t, join(folder, "a.so"));
  const [, entry] = (await output(t, "objdump", ["-d", library])).match(/^(\w+) <getenv@plt>:/m);
  const base = await host.ask("open", library);
  const symbol = await host.lookUp(base + BigInt(`0x${entry}`) + 1n);
  assert.deepEqual([symbol.name, symbol.offset], ["getenv@plt", 1]);

  const [, table] = (await output(t, "readelf", ["-SW", library])).match(/ \.plt +PROGBITS +(\w+)/);
  const binder = await host.lookUp(base + BigInt(`0x${table}`) + 1n);
  assert.deepEqual([binder.name, binder.offset], [".plt", 1]);
});

test("code with no symbol has its module and its offset in the file, and a null name", async (t) => {
  const { host, folder } = await setUp(t);
  const library = await buildLibrary(t, join(folder, "a.so"), { flags: ["-Wl,-Ttext-segment=0x10000"] });
  const hidden = await startOf(t, library, "hidden");
  const [, offset] = (await output(t, "objdump", ["-dF", library])).match(/<hidden> \(File Offset: (\w+)\):/);
  await output(t, "strip", [library]);
  const address = (await host.ask("open", library)) + hidden;
  const symbol = await host.lookUp(address);
  assert.deepEqual(
    [symbol.name, symbol.kind, symbol.module, symbol.offset, symbol.module_address, symbol.start, symbol.frames],
    [null, "native", library, Number(offset), hex(hidden), hex(address - BigInt(offset)), undefined],
  );
  assert.equal((await host.lookUp(await host.ask("find", "entry"))).name, "entry");
});

test("one batch has generated code, native code and nothing, and a generated range wins", async (t) => {
  const { server, host } = await setUp(t);
  const own = await host.ask("own");
  await host.ask("generate", own + 1n);
  const reply = await server.post(`/v1/processes/${host.pid}/symbols/resolve`, {
    addresses: [own, own + 1n, 16, own + 2n, own].map(hex),
  });
  assert.deepEqual(
    reply.symbols.map((symbol) => symbol && [symbol.name, symbol.kind, symbol.offset]),
    [["obey", "native", 0], ["generated", "method", 0], null, ["obey", "native", 2], ["obey", "native", 0]],
  );
  assert.equal(reply.uncertain, false);
});

test("the vDSO has its symbols", async (t) => {
  const { host } = await setUp(t);
  const name = process.arch === "x64" ? "__vdso_clock_gettime" : "__kernel_clock_gettime";
  const symbol = await host.lookUp(await host.load("linux-vdso.so.1", name));
  assert.match(symbol.name, /clock_gettime$/);
  assert.deepEqual([symbol.module, symbol.offset], ["[vdso]", 0]);
});

for (const buildId of ["sha1", "none"]) {
  test(`a debug file is found by .gnu_debuglink, and that of another build is refused (build id: ${buildId})`, async (t) => {
    const { host, folder } = await setUp(t);
    const flags = [`-Wl,--build-id=${buildId}`];
    const good = await buildLibrary(t, join(folder, "good.so"), { flags });
    fs.copyFileSync(good, join(folder, "whole.so"));
    await splitLibrary(t, good, join(folder, ".debug/good.debug"), { link: true });
    await checkAgainstBinutils(t, host, await host.ask("open", good), join(folder, "whole.so"));

    const other = await buildLibrary(t, join(folder, "other.so"), { flags: [...flags, "-DENTRY=other"] });
    await splitLibrary(t, other, join(folder, "other.debug"), { link: true });
    fs.copyFileSync(join(folder, ".debug/good.debug"), join(folder, "other.debug"));
    const symbol = await host.lookUp(await host.load(other, "other"));
    assert.deepEqual([symbol.name, symbol.line], ["other", undefined]);
  });
}

test("a library and its debug file, by build id, are found in another mount namespace", async (t) => {
  const server = await Server.start(t);
  const [outside, inside] = [makeFolder(t), makeFolder(t)];
  const library = await buildLibrary(t, join(outside, "a.so"), { flags: ["-Wl,--build-id=0xabcdef0123456789"] });
  fs.copyFileSync(library, join(outside, "whole.so"));
  await splitLibrary(t, library, join(outside, "debug/.build-id/ab/cdef0123456789.debug"), { link: false });
  await buildLibrary(t, join(inside, "a.so"), { flags: ["-DENTRY=impostor"] });

  // The overlay makes the mount point where the system has none.
  const script = `mount -t tmpfs none ${inside}; cp ${library} ${inside}
    if [ -d /usr/lib/debug ]; then mount --bind ${outside}/debug /usr/lib/debug
    else mount -t overlay -o lowerdir=${outside}:/usr/lib none /usr/lib; fi`;
  const host = await NativeHost.start(server, { command: [...inNamespace(script), HOST] });
  const base = await host.ask("open", join(inside, "a.so"));
  await checkAgainstBinutils(t, host, base, join(outside, "whole.so"));
});

test("debuginfod is never asked", async (t) => {
  const cache = join(makeFolder(t), "cache");
  const store = makeFolder(t);
  const env = { DEBUGINFOD_URLS: `file://${store}`, DEBUGINFOD_CACHE_PATH: cache };
  const { host, folder } = await setUp(t, { env });
  const library = await buildLibrary(t, join(folder, "a.so"), { flags: ["-Wl,--build-id=0xabcdef0123456789"] });
  await splitLibrary(t, library, join(store, "buildid/abcdef0123456789/debuginfo"), { link: false });
  const symbol = await host.lookUp(await host.load(library));
  assert.deepEqual([symbol.name, symbol.line, fs.existsSync(cache)], ["entry", undefined, false]);
});

test("an address that another library reuses resolves to what was there, or is uncertain", async (t) => {
  const { server, host, folder } = await setUp(t);
  const [first, other] = [await named(t, folder, "first"), await named(t, folder, "other")];
  const beforeLoad = await host.now();
  await host.lookUp(16);
  const address = await host.load(first, "first");
  const beforeSeen = await host.now();
  assert.deepEqual(verdict(await host.lookUp(address)), ["first", false]);
  const duringFirst = await host.now();
  await host.lookUp(address);

  await host.ask("close");
  const between = await host.now();
  assert.equal(await host.load(other, "other"), address);
  assert.deepEqual(verdict(await host.lookUp(address)), ["other", false]);
  const duringOther = await host.now();
  await host.lookUp(address);
  await host.ask("close");
  assert.deepEqual(verdict(await host.lookUp(address)), [404, false]);

  const times = [beforeLoad, beforeSeen, duringFirst, between, duringOther, await host.now()];
  const expected = [
    [404, false],
    ["first", true],
    ["first", false],
    [404, true],
    ["other", false],
    [404, false],
  ];
  for (const [i, time] of times.entries())
    assert.deepEqual(verdict(await host.lookUp(address, time)), expected[i], `time ${i}`);
  host.process.stdin.end();
  await server.exited(host.pid);
  const symbols = await server.resolve(host.pid, Array(times.length).fill(address), times);
  assert.deepEqual(
    symbols.map((symbol) => symbol?.name ?? 404),
    expected.map(([name]) => name),
  );
});

test("a library that came and went unseen makes its time uncertain, but not for the program", async (t) => {
  const { host, folder } = await setUp(t);
  const [first, other] = [await named(t, folder, "first"), await named(t, folder, "other")];
  const address = await host.load(first, "first");
  await host.lookUp(address);
  await host.ask("close");
  await host.load(other, "other");
  const unseen = await host.now();
  await host.ask("close");
  assert.equal(await host.load(first, "first"), address);
  assert.deepEqual(verdict(await host.lookUp(address, unseen)), ["first", true]);
  assert.deepEqual(verdict(await host.lookUp(await host.ask("own"), unseen)), ["obey", false]);
});

test("a library that is replaced on disk, and one that is deleted, keep their symbols", async (t) => {
  const { server, host, folder } = await setUp(t);
  const [first, other] = [await named(t, folder, "first"), await named(t, folder, "other")];
  const addresses = [await host.load(first, "first"), await host.load(other, "other")];
  await host.lookUp(16);
  fs.renameSync(other, first);
  await host.lookUp(16);
  fs.rmSync(first);
  host.kill("SIGKILL");
  await server.exited(host.pid);
  const symbols = await server.resolve(host.pid, addresses);
  assert.deepEqual(
    symbols.map(({ name, module, file }) => [name, module, file]),
    [
      ["first", first, C_SOURCE],
      ["other", other, C_SOURCE],
    ],
  );
});

test("of files replaced before any server saw them, the program resolves and a library is not mistaken", async (t) => {
  const server = await Server.start(t);
  const folder = makeFolder(t);
  const [first, other] = [await named(t, folder, "first"), await named(t, folder, "other")];
  const program = join(folder, "program");
  fs.copyFileSync(HOST, program);
  const host = await NativeHost.start(server, { command: [...inNamespace(":"), program], first: [] });
  const address = await host.load(first, "first");
  fs.rmSync(program);
  fs.copyFileSync(other, program);
  fs.renameSync(other, first);
  await host.ask("start");
  assert.equal((await host.lookUp(await host.ask("own"))).name, "obey");
  const { name, module, warning } = await host.lookUp(address);
  assert.deepEqual([name, module, warning], [null, first, "the server could not open the file that is mapped"]);
});

test("a file that is only touched keeps its symbols, and one that is written over gives none", async (t) => {
  const server = await Server.start(t);
  const folder = makeFolder(t);
  const [first, other] = [await named(t, folder, "first"), await named(t, folder, "other")];
  const program = join(folder, "program");
  fs.copyFileSync(HOST, program);
  const host = await NativeHost.start(server, { command: [program] });
  const address = await host.load(first, "first");
  assert.equal((await host.lookUp(address)).name, "first");
  fs.utimesSync(program, 1, 1);
  assert.deepEqual(verdict(await host.lookUp(await host.ask("own"))), ["obey", false]);

  host.process.stdin.end();
  await server.exited(host.pid);
  fs.writeFileSync(first, fs.readFileSync(other));
  const { name, warning } = await host.lookUp(address);
  assert.deepEqual([name, warning], [null, "the file has been written to since it was mapped"]);
});

for (const ending of [["exit"], ["stop", "exit"]]) {
  test(`a process that is gone before the server reads a word still resolves (${ending})`, async (t) => {
    const server = await Server.start(t);
    const library = await named(t, makeFolder(t), "first");
    server.child.kill("SIGSTOP");
    const host = await NativeHost.start(server, {
      first: ["start", "own", `open ${library}`, "find first", ...ending],
      env: { RINGSIDE_CONNECT_TIMEOUT: "0ms" },
    });
    await host.wait();
    fs.rmSync(library);
    server.child.kill("SIGCONT");
    await server.exited(host.pid);
    assert.deepEqual(verdict(await host.lookUp(host.results[1])), ["obey", false]);
    assert.deepEqual(verdict(await host.lookUp(host.results[3])), ["first", false]);
  });
}

test("during a session a new library is noticed with no lookup, and so outlives a kill", async (t) => {
  const { server, host, folder } = await setUp(t);
  const library = await named(t, folder, "first");
  await server.session();
  const [own, address] = [await host.ask("own"), await host.load(library, "first")];
  await waitFor("the server to have the library", () => openFiles(server).includes(library));
  await waitFor("the whole report", () => !openFiles({ child: host }).some((path) => path.endsWith("/maps")));
  host.kill("SIGKILL");
  await server.exited(host.pid);
  assert.deepEqual(verdict(await host.lookUp(address)), ["first", true]);
  assert.deepEqual(verdict(await host.lookUp(own)), ["obey", false]);
});

test("a stopped process is answered for from what is known", async (t) => {
  const { host, folder } = await setUp(t);
  const [own, address] = [await host.ask("own"), await host.load(await named(t, folder, "first"), "first")];
  await host.lookUp(address);
  await host.pause();
  assert.deepEqual(verdict(await host.lookUp(own)), ["obey", false]);
  assert.deepEqual(verdict(await host.lookUp(address)), ["first", true]);
  host.kill("SIGCONT");
  await waitFor("certainty", async () => (await host.lookUp(address)).uncertain === false);
});

test("a forked child has modules of its own", async (t) => {
  const { server, host, folder } = await setUp(t);
  host.key = await host.ask("fork");
  await server.process(host.key);
  const address = await host.load(await named(t, folder, "first"), "first");
  assert.deepEqual(verdict(await host.lookUp(address)), ["first", false]);
  assert.deepEqual(await server.resolve(host.pid, [address]), [null]);
  host.process.stdin.end();
  await host.wait();
});

test("more libraries than the socket holds at once are all reported", async (t) => {
  const { server, host, folder } = await setUp(t);
  const library = await buildLibrary(t, join(folder, "a.so"));
  const paths = Array.from({ length: 400 }, (_, i) => join(folder, `${i}.so`));
  const addresses = [];
  for (const path of paths) {
    fs.copyFileSync(library, path);
    addresses.push(await host.load(path));
  }
  const symbols = await server.resolve(host.pid, addresses);
  assert.deepEqual(
    symbols.map(({ module }) => module),
    paths,
  );
  // A low limit on descriptors may leave some without their file.
  assert.ok(symbols.filter(({ name }) => name === "entry").length >= 200);
});

test("processes share the server's descriptors, and nothing is parsed until it is asked for", async (t) => {
  const server = await Server.start(t);
  const hosts = await Promise.all([1, 2, 3].map(() => NativeHost.start(server)));
  for (const host of hosts) assert.deepEqual(verdict(await host.lookUp(16)), [404, false]);
  assert.equal(openFiles(server).filter((path) => path === fs.realpathSync(HOST)).length, 1);
  assert.deepEqual(symbolizersOf(server), []);

  const own = await hosts[0].ask("own");
  assert.equal((await hosts[0].lookUp(own)).name, "obey");
  process.kill(symbolizersOf(server)[0], "SIGKILL");
  const { name, line, warning } = await hosts[0].lookUp(own);
  assert.deepEqual([name, line > 0, warning], ["obey", true, undefined]);
});

test("a corrupt or truncated file costs only its own symbols", async (t) => {
  // The symbolizer is allowed to crash, and a sanitizer's report of that would fail the test.
  const logs = `log_path=${join(makeFolder(t), "sanitizer")}`;
  const { server, host, folder } = await setUp(t, { env: { ASAN_OPTIONS: logs } });
  const library = await buildLibrary(t, join(folder, "a.so"));
  const whole = fs.readFileSync(library);
  const [, start] = (await output(t, "readelf", ["-SW", library])).match(/\.comment +PROGBITS +\w+ (\w+)/);
  const unloaded = Number.parseInt(start, 16); // the loader needs nothing from here on
  const functions = await functionsOf(t, library);
  let seed = 1;
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 100; round++) {
    const truncated = round % 5 === 0;
    const bytes = Buffer.from(truncated ? whole.subarray(0, unloaded + random(whole.length - unloaded)) : whole);
    for (let i = 0; i < round && !truncated; i++) bytes[unloaded + random(bytes.length - unloaded)] = random(256);
    const path = join(folder, `${round}.so`);
    fs.writeFileSync(path, bytes);
    const base = await host.ask("open", path);
    const addresses = functions.flatMap((entry) => [0n, 9n, 20n, 33n].map((offset) => base + entry.start + offset));
    const symbols = await server.resolve(host.pid, addresses);
    for (const symbol of symbols) {
      assert.equal(symbol.module, path);
      if (truncated) assert.equal(symbol.warning, "the file is corrupt");
    }
  }
  assert.equal((await host.lookUp(await host.ask("own"))).name, "obey");
});
