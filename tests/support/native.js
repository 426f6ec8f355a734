// Directs tests/programs/native_host.c, builds libraries for it, and asks binutils what is in them.
import assert from "node:assert/strict";
import { join, normalize } from "node:path";
import { BUILD, Child, makeFolder, output, SOURCE } from "./children.js";
import { hex, Server, timeText } from "./server.js";

export const HOST = join(BUILD, "tests/native-host");
export const C_SOURCE = join(SOURCE, "tests/programs/native_library.c");
export const CXX_SOURCE = join(SOURCE, "tests/programs/native_library.cc");

export class NativeHost extends Child {
  /** `command` ends in the host's program. `results` has what each of the `first` commands gave. */
  static async start(server, { command = [HOST], first = ["start"], env, ...options } = {}) {
    const host = new NativeHost(server.owner, command[0], [...command.slice(1), ...first], {
      env: { ...server.env, LD_LIBRARY_PATH: join(BUILD, "lib"), ...env },
      ...options,
    });
    host.server = server;
    host.results = [];
    for (const _ of first.filter((word) => word !== "exit")) host.results.push(BigInt(await host.readLine()));
    return host;
  }

  async ask(...words) {
    this.process.stdin.write(`${words.join(" ")}\n`);
    return BigInt(await this.readLine());
  }

  now = async () => timeText(await this.ask("now"));

  /** Loads a library, and returns the address of one of its symbols. */
  async load(library, symbol = "entry") {
    await this.ask("open", library);
    return this.ask("find", symbol);
  }

  /** The server's reply, which for an unknown address is a problem with `status` 404. */
  async lookUp(address, at) {
    const path = `/v1/processes/${this.key ?? this.pid}/symbols/${hex(address)}${at ? `?at=${at}` : ""}`;
    return (await this.server.request("GET", path)).json;
  }
}

export async function setUp(t, options) {
  const server = await Server.start(t, options);
  return { server, host: await NativeHost.start(server), folder: makeFolder(t) };
}

export async function buildLibrary(t, path, { compiler = "cc", source = C_SOURCE, flags = [] } = {}) {
  await output(t, compiler, ["-shared", "-fPIC", "-g", "-O2", "-Wl,--build-id", ...flags, "-o", path, source]);
  return path;
}

/** Builds a file of tests/programs/ as a library, and returns the variables that preload it. */
export async function preloading(t, name) {
  const source = join(SOURCE, "tests/programs", name);
  const library = await buildLibrary(t, join(makeFolder(t), "preloaded.so"), { source });
  return { LD_PRELOAD: library, ASAN_OPTIONS: "verify_asan_link_order=0" };
}

const lines = (text) => text.split("\n").filter(Boolean);

/** As nm has them: {start, size, name}. */
export async function functionsOf(t, file, flags = []) {
  return lines(await output(t, "nm", ["--defined-only", "--print-size", ...flags, file]))
    .map((line) => line.match(/^(\w{16}) (\w{16}) [tTwWi] ([^@]*)/))
    .filter(Boolean)
    .map(([, start, size, name]) => ({ start: BigInt(`0x${start}`), size: Number.parseInt(size, 16), name }));
}

async function demangle(t, names) {
  const filter = new Child(t, "c++filt", ["--no-verbose"]);
  filter.process.stdin.end(`${names.join("\n")}\n`);
  const readable = (await filter.wait()).output.split("\n");
  return new Map(names.map((name, i) => [name, readable[i]]));
}

/** The frames at each address, innermost first, as an addr2line has them. */
async function framesOf(t, reader, file, addresses) {
  const flags = reader.startsWith("llvm") ? ["--no-demangle"] : [];
  const text = await output(t, reader, ["-a", "-f", "-i", ...flags, "-e", file, ...addresses.map(hex)]);
  return text
    .split(/^0x\w+\n/m)
    .slice(1)
    .map((part) =>
      [...part.matchAll(/(.*)\n(.*):(\d+|\?).*\n/g)].map(([, name, path, line]) => ({
        function: name,
        file: normalize(path),
        line: Number(line) || undefined,
      })),
    );
}

/**
 * Checks bytes of every function of a loaded library against nm, c++filt and addr2line, which read `reference`.
 * Returns the server's answers.
 */
export async function checkAgainstBinutils(t, host, base, reference, { reader = "addr2line", most = 4000 } = {}) {
  const functions = await functionsOf(t, reference);
  const stride = Math.ceil(functions.reduce((sum, { size }) => sum + size, 0) / most);
  const addresses = functions.flatMap(({ start, size }) =>
    Array.from({ length: Math.round(size / stride) }, (_, i) => start + BigInt(i * stride)),
  );
  const expected = await framesOf(t, reader, reference, addresses);
  const readable = await demangle(t, [
    ...new Set([...functions.map(({ name }) => name), ...expected.flat().map((frame) => frame.function)]),
  ]);
  const symbols = await host.server.resolve(
    host.pid,
    addresses.map((address) => base + address),
  );
  const byStart = new Map();
  for (const entry of functions) byStart.set(entry.start, [...(byStart.get(entry.start) ?? []), entry]);

  for (const [i, symbol] of symbols.entries()) {
    const where = `at ${hex(addresses[i])}: ${JSON.stringify(symbol)}`;
    const alias = byStart
      .get(BigInt(symbol.start) - base)
      ?.find(({ name }) => name === (symbol.linkage_name ?? symbol.name));
    assert.ok(alias, where);
    assert.deepEqual(
      [symbol.kind, symbol.name, symbol.size, symbol.offset, symbol.module_address, symbol.warning],
      [
        "native",
        readable.get(alias.name),
        alias.size,
        Number(addresses[i] - alias.start),
        hex(addresses[i]),
        undefined,
      ],
      where,
    );
    if (!symbol.frames && !expected[i][0].line) continue;
    // The outermost frame bears the symbol's name, where addr2line may choose an alias.
    const frames = expected[i].map((frame, depth) => ({
      ...frame,
      function: depth === expected[i].length - 1 ? symbol.name : readable.get(frame.function),
    }));
    assert.deepEqual(
      symbol.frames?.map((frame) => ({ ...frame, file: normalize(frame.file ?? "??"), line: frame.line })),
      frames,
      `${where}\nnot ${JSON.stringify(frames)}`,
    );
    assert.deepEqual([symbol.file, symbol.line], [symbol.frames[0].file, symbol.frames[0].line]);
  }
  return symbols;
}

export const deepestStack = (symbols) =>
  symbols.map(({ frames = [] }) => frames.map((frame) => frame.function)).sort((a, b) => b.length - a.length)[0];
