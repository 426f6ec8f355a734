// The JVM adapter, checked against what jcmd says of the same JVM.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { makeFolder, output, PATIENCE_MS, RINGSIDE, waitFor } from "../support/children.js";
import { companion, compileJava, lineOf, perfMapPath, program, readPerfMap, Subject } from "../support/runtimes.js";
import { Server } from "../support/server.js";
import { eventsOf } from "../support/stream.js";

const ADAPTER = companion("libringside-jvm.so");
const OUTER = "long Subject.outer(long[])";
const INNER = "long Subject.inner(long[], int)";

// One compilation serves every test.
const cleanups = [];
const classes = await compileJava({ after: (step) => cleanups.push(step) }, "Subject.java");
process.once("beforeExit", () => cleanups.map((step) => step()));

// -Xcheck:jni prints any misuse of JNI on standard output, where it would spoil the subject's answers.
const subjectOptions = (...options) => ["-Xbatch", "-Xcheck:jni", ...options, "-cp", classes, "Subject"];

async function setUp(t, ...options) {
  const server = await Server.start(t);
  return { server, java: await Subject.run(server, ["java", ...subjectOptions(...options)]) };
}

const jcmd = (t, pid, ...command) => output(t, "jcmd", [String(pid), ...command]);

async function ownMap(t, pid) {
  const path = perfMapPath(t, pid);
  await jcmd(t, pid, "Compiler.perfmap");
  // HotSpot writes characters beyond U+FFFF in a way that is not UTF-8.
  return readPerfMap(path).filter(({ name }) => !name.includes("\uFFFD"));
}

const isMethod = ({ name }) => /^\S+ \S+\.\S+\(.*\)$/.test(name);

/** The entries of HotSpot's map whose first and last bytes do not both resolve to that very method. */
async function mismatches(server, pid, entries) {
  const ends = entries.flatMap(({ start, size }) => [start, start + BigInt(size - 1)]);
  const symbols = await server.resolve(pid, ends);
  const agrees = (entry, symbol) => symbol?.name === entry.name && symbol.size === entry.size;
  return entries.filter((entry, i) => !agrees(entry, symbols[2 * i]) || !agrees(entry, symbols[2 * i + 1]));
}

/** The JVM reports code a moment after it makes it. */
const compiled = (java, test) => waitFor(`code for which ${test}`, async () => (await java.symbols()).find(test));

async function agreesWithJcmd(t, server, pid) {
  await waitFor("our methods to be those that jcmd lists", async () => {
    const methods = (await ownMap(t, pid)).filter(isMethod);
    assert.ok(methods.length > 20);
    return (await mismatches(server, pid, methods)).length === 0;
  });
}

test("while javac compiles java.util, 99% of the methods that jcmd lists resolve to the same method", async (t) => {
  const server = await Server.start(t);
  const path = await compileJava(t, "CompileJdk.java");
  const java = server.spawn(RINGSIDE, ["run", "java", "-cp", path, "CompileJdk", makeFolder(t), "1000"]);
  const deadline = Date.now() + 2 * PATIENCE_MS;
  await server.process(java.pid);
  while ((await server.symbols(java.pid)).length < 4000) {
    assert.ok(java.running && Date.now() < deadline, java.errors);
    await sleep(500);
  }

  // The compilers are still at work, so a method may be freed, or not yet reported, between the two questions.
  const methods = (await ownMap(t, java.pid)).filter(isMethod);
  let wrong = await mismatches(server, java.pid, methods);
  // On a busy machine the JVM's reports fall behind its compilers.
  for (let tries = 0; wrong.length > methods.length / 100 && tries < 20; tries++)
    wrong = await sleep(500).then(() => mismatches(server, java.pid, wrong));
  t.diagnostic(`${methods.length - wrong.length} of ${methods.length} methods agree`);
  assert.ok(methods.length > 2000);
  assert.ok(wrong.length <= methods.length / 100, wrong.map(({ name }) => name).join("\n"));
  assert.equal((await server.process(java.pid)).runtime, "jvm");
});

test("a method has its Java name, module, id and the tier that jcmd gives it", async (t) => {
  const { java } = await setUp(t);
  await java.do("heat");
  await compiled(java, ({ name }) => name === "double[][] Subject.𝒜größe(java.lang.String, int[], char)");
  await compiled(java, ({ name }) => /^long Subject\$\$Lambda\S*\/0x[0-9a-f]+\.applyAsLong\(long\)$/.test(name));
  const outer = await compiled(java, ({ name, tier }) => name === OUTER && tier === "tier4");
  const earlier = await compiled(java, ({ name, tier }) => name === OUTER && tier === "tier3");
  const hash = await compiled(java, ({ name }) => name === "int java.lang.String.hashCode()");
  assert.deepEqual([outer.kind, outer.module, hash.module], ["method", undefined, "java.base"]);
  assert.equal(outer.method_id, earlier.method_id);
  assert.notEqual(outer.method_id, hash.method_id);

  const ours = new Map((await java.symbols()).map((symbol) => [BigInt(symbol.start), symbol.tier]));
  const listed = [...(await jcmd(t, java.pid, "Compiler.codelist")).matchAll(/^\d+ (\d) .*, (0x\w+) - 0x\w+\]$/gm)];
  const known = listed.filter(([, , start]) => ours.has(BigInt(start)));
  assert.ok(known.length > 50);
  for (const [line, level, start] of known)
    assert.equal(ours.get(BigInt(start)), level === "0" ? "native" : `tier${level}`, line);
  assert.equal(await java.end(), "");
});

test("an address gives its line, and the calls inlined there", async (t) => {
  // The first compiler keeps the position of every load; the second loses some as it optimises.
  const { java } = await setUp(t, "-XX:TieredStopAtLevel=1");
  await java.do("heat");
  const bytes = await java.bytesOf(await compiled(java, ({ name }) => name === OUTER));
  const inlined = bytes.filter(({ frames }) => frames.length > 1);
  assert.ok(inlined.length > 0);
  for (const { frames } of inlined) {
    assert.deepEqual(frames, [
      { function: INNER, file: "Subject.java", line: lineOf("Subject.java", "// inner") },
      { function: OUTER, file: "Subject.java", line: lineOf("Subject.java", "// outer") },
    ]);
  }

  // Only `inner` reads the array (mov 0x10(base,index,8)). A table that is shifted by one row fails here.
  if (process.arch === "x64") {
    const memory = await open(`/proc/${java.pid}/mem`);
    const { buffer } = await memory.read(Buffer.alloc(bytes.length), 0, bytes.length, Number(bytes[0].start));
    await memory.close();
    const loads = [...buffer.toString("hex").matchAll(/(?<=^(?:..)*)4[89a-f]8b[4-7][4c][c-f].10/g)];
    assert.ok(loads.length > 0);
    for (const { index } of loads) assert.equal(bytes[index / 2].frames[0].function, INNER);
  }

  const [hash] = await java.bytesOf(await compiled(java, ({ name }) => name === "int java.lang.String.hashCode()"));
  assert.equal(hash.file, "java/lang/String.java");
});

test("the interpreter is a helper, stubs lie in their blocks, and every blob that jcmd lists has a name", async (t) => {
  const { server, java } = await setUp(t);
  await java.do("heat");
  await compiled(java, ({ name }) => name === "itable stub");
  const symbols = await server.symbols(java.pid);
  const named = (name) => symbols.find((symbol) => symbol.name === name);
  const blockOf = ({ start }) =>
    symbols.find(
      (block) => block.kind === "block" && BigInt.asUintN(64, BigInt(start) - BigInt(block.start)) < block.size,
    );
  assert.equal(named("Interpreter").kind, "helper");
  assert.deepEqual([named("call_stub").kind, named("itable stub").kind], ["stub", "stub"]);
  assert.match(blockOf(named("call_stub")).name, /^StubRoutines/);
  assert.equal(blockOf(named("itable stub")).name, "vtable chunks");

  const isScratch = ({ name }) => /Compile::|temporary|Temp Buffer|scratch/.test(name);
  const blobs = (await ownMap(t, java.pid)).filter((entry) => !isMethod(entry) && !isScratch(entry));
  assert.ok(blobs.length > 100);
  await waitFor("every blob to be known", async () => {
    const ours = (await java.symbols()).filter(({ kind }) => kind !== "stub");
    const byStart = new Map(ours.map((symbol) => [BigInt(symbol.start), symbol]));
    return blobs.every(
      ({ start, size, name }) => byStart.get(start)?.name.includes(name) && byStart.get(start).size === size,
    );
  });
});

test("freed methods are unloaded, and an address that is used again resolves to each owner in its time", async (t) => {
  const { server, java } = await setUp(t, "-XX:ReservedCodeCacheSize=8m", "-Xmx64m", "-XX:+UseSerialGC");
  const session = await server.session({ providers: [{ name: "Ringside-Code" }], rundown: "none" });
  const stream = await server.stream(`${session}/events`);
  const isPassing = ({ fields }) => fields.name.startsWith("void Subject$Passing/");
  const { first, unload, second } = await waitFor("a freed method's address to be used again", async () => {
    await java.do("churn");
    const events = eventsOf(stream.records);
    for (const unload of eventsOf(events, "unload").filter(isPassing)) {
      const loads = eventsOf(events, "load").filter(({ fields }) => fields.start === unload.fields.start);
      const [first, second] = [
        loads.findLast(({ seq }) => seq < unload.seq),
        loads.find(({ seq }) => seq > unload.seq),
      ];
      // A range that is only covered by a new one goes at the same time; this one must have gone by itself.
      if (second && second.time > unload.time && second.fields.name !== first.fields.name)
        return { first, unload, second };
    }
  });
  const { start } = unload.fields;
  const owners = await server.resolve(java.pid, [start, start, start], [first.time, unload.time, second.time]);
  assert.deepEqual(
    owners.map((owner) => owner?.name),
    [first.fields.name, undefined, second.fields.name],
  );
  await agreesWithJcmd(t, server, java.pid);
});

test("collections and threads arrive as events", async (t) => {
  const { server, java } = await setUp(t, "-XX:+UseSerialGC");
  const session = await server.session({ providers: [{ name: "Ringside-JVM" }] });
  await java.do("collect", "thread");
  const records = await server.finish(session);
  const [[start], [end]] = [eventsOf(records, "gc_start"), eventsOf(records, "gc_end")];
  assert.equal(end.fields.count, start.fields.count);
  assert.ok(end.fields.duration_ns > 0);
  const pause = eventsOf(records, "gc")[1];
  assert.deepEqual([pause.span.phase, pause.span.id, pause.fields], ["end", end.span.id, start.fields]);
  assert.ok(Math.abs(end.fields.duration_ns / 1e6 - (Date.parse(end.time) - Date.parse(start.time))) < 1000);
  const thread = eventsOf(records).filter(({ fields }) => fields.name === "short-lived 🧵");
  assert.deepEqual(
    thread.map(({ event, fields }) => [event, fields.daemon]),
    [
      ["thread_start", false],
      ["thread_end", false],
    ],
  );
});

test("jcmd loads the adapter into a running JVM, which reports its old code and its new", async (t) => {
  const [server, other] = [await Server.start(t), await Server.start(t)];
  const env = { RINGSIDE_SOCKET: undefined };
  const java = await Subject.start(
    server,
    "java",
    subjectOptions("-XX:+IgnoreUnrecognizedVMOptions", "-XX:+EnableDynamicAgentLoading"),
    { env },
  );
  const load = (options) => jcmd(t, java.pid, "JVMTI.agent_load", ADAPTER, options);
  await java.do("heat");

  assert.match(await load("sockt:/nowhere"), new RegExp(`return code: ${constants.errno.EINVAL}`));
  assert.match(await load(`"socket=${server.env.RINGSIDE_SOCKET},name=late comer"`), /return code: 0/);
  assert.equal((await server.process(java.pid)).name, "late comer");
  await compiled(java, ({ name }) => name === OUTER);
  await compiled(java, ({ name, kind }) => name === "call_stub" && kind === "stub");
  await java.do("churn");
  await compiled(java, ({ name }) => name.startsWith("void Subject$Passing/"));
  await agreesWithJcmd(t, server, java.pid);

  assert.match(await load(`socket:${other.env.RINGSIDE_SOCKET}`), /return code: 0/);
  await other.process(java.pid);
  await agreesWithJcmd(t, other, java.pid);
  assert.equal(await java.end(), "");
});

test("javac gets the adapter too, and prints nothing more", async (t) => {
  const server = await Server.start(t);
  const javac = server.spawn(RINGSIDE, ["run", "javac", "-d", server.folder, program("Subject.java")]);
  assert.deepEqual(await javac.wait(), { status: 0, signal: null, output: "", errors: "" });
  assert.ok(existsSync(join(server.folder, "Subject.class")));
  assert.equal((await server.exited(javac.pid)).runtime, "jvm");
  assert.ok((await server.symbols(javac.pid)).some(({ module }) => module === "jdk.compiler"));
});

test("a JVM behind a wrapper gets the adapter with --runtime, and keeps the user's own options", async (t) => {
  const server = await Server.start(t);
  const args = ["run", "--runtime", "jvm", "sh", "-c", "exec java -XshowSettings:properties -version"];
  const java = server.spawn(RINGSIDE, args, { env: { JAVA_TOOL_OPTIONS: "-Dmine=kept" } });
  assert.match((await java.wait()).errors, /mine = kept/);
  assert.equal((await server.exited(java.pid)).runtime, "jvm");
});

test("a bad option is named, and the JVM runs all the same", async (t) => {
  const server = await Server.start(t);
  const java = await Subject.start(server, "java", subjectOptions(`-agentpath:${ADAPTER}=name=a,colour=red`));
  assert.match(await java.end(), /^ringside: .*"colour=red" is no option.*socket=PATH,name=NAME\n$/);
});
