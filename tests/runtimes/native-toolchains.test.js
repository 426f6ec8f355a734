// Native symbols from other compilers, linkers and ways of packing debug information.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { output, SOURCE } from "../support/children.js";
import { buildLibrary, CXX_SOURCE, checkAgainstBinutils, deepestStack, setUp } from "../support/native.js";

const LLVM = { reader: "llvm-addr2line" };

for (const [compiler, ...flags] of [
  ["g++", "-gdwarf-5"],
  ["g++", "-gz", "-flto"],
  ["clang++", "-fuse-ld=lld", "-ffunction-sections", "-Wl,--gc-sections"],
  ["clang++", "-gsplit-dwarf"],
]) {
  test(`C++ from ${compiler} ${flags.join(" ")} resolves as LLVM reads it`, async (t) => {
    const { host, folder } = await setUp(t);
    const object = join(folder, "a.o");
    const compileFlags = flags.filter((flag) => !/^-(Wl|fuse)/.test(flag));
    await output(t, compiler, ["-c", "-fPIC", "-g", "-O2", ...compileFlags, "-o", object, CXX_SOURCE]);
    const library = await buildLibrary(t, join(folder, "a.so"), { compiler, source: object, flags });
    const symbols = await checkAgainstBinutils(t, host, await host.ask("open", library), library, LLVM);
    assert.ok(deepestStack(symbols).length > 4);
  });
}

for (const [mangling, flags, prefix, name] of [
  ["legacy", [], "_ZN", "native_library::basket::total"],
  ["v0", ["-Csymbol-mangling-version=v0"], "_R", "native_library::basket::total::<u32>"],
]) {
  test(`Rust's ${mangling} names are demangled`, async (t) => {
    const { host, folder } = await setUp(t);
    const library = join(folder, "a.so");
    const source = join(SOURCE, "tests/runtimes/programs/native_library.rs");
    await output(t, "rustc", ["--crate-type=cdylib", "-g", "-O", ...flags, "-o", library, source]);
    const base = await host.ask("open", library);
    const symbols = await checkAgainstBinutils(t, host, base, library, { ...LLVM, most: 10000 });
    assert.ok(symbols.find((symbol) => symbol.name === name).linkage_name.startsWith(prefix));
  });
}

test("what dwz has moved to a shared file is found", async (t) => {
  const { host, folder } = await setUp(t);
  const [library, twin, whole] = ["a.so", "b.so", "whole.so"].map((name) => join(folder, name));
  await buildLibrary(t, whole, { compiler: "g++", source: CXX_SOURCE });
  copyFileSync(whole, library);
  copyFileSync(whole, twin);
  await output(t, "dwz", ["--multifile", join(folder, "shared.debug"), "--relative", library, twin]);
  await checkAgainstBinutils(t, host, await host.ask("open", library), whole, LLVM);
});

test("the system's libc has lines, from the debug file that its package installs", async (t) => {
  const { host } = await setUp(t);
  const symbol = await host.lookUp(await host.load("libc.so.6", "getenv"));
  assert.equal(symbol.name, "getenv");
  assert.ok(readFileSync(`/proc/${host.pid}/maps`, "utf8").includes(symbol.module));
  const place = await output(t, LLVM.reader, ["--basenames", "-e", symbol.module, symbol.module_address]);
  assert.equal(`${symbol.file.split("/").pop()}:${symbol.line}`, place.trim());
});
