// `ringside run`, and the preloaded agent.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, output, RINGSIDE } from "../support/children.js";
import { companion } from "../support/runtimes.js";
import { Server } from "../support/server.js";

async function runWith(server, args, { ringside = RINGSIDE, ...options } = {}) {
  const child = server.spawn(ringside, ["run", ...args], options);
  child.process.stdin.end();
  return { pid: child.pid, ...(await child.wait()) };
}

function script(server, name, text, mode = 0o755) {
  writeFileSync(join(server.folder, name), text, { mode });
  return join(server.folder, name);
}

/** A copy of the installed tree, in a folder of that name. */
function installAt(server, name) {
  const prefix = join(server.folder, name);
  for (const folder of ["bin", "lib"]) cpSync(join(BUILD, folder), join(prefix, folder), { recursive: true });
  return { prefix, ringside: join(prefix, "bin/ringside") };
}

async function compile(t, server, ...flags) {
  const [source, binary] = [script(server, "main.c", "int main(void) { return 5; }"), join(server.folder, "main")];
  await output(t, "cc", [...flags, source, "-o", binary]);
  return binary;
}

test("any program gets the agent, and keeps its arguments, output and exit status", async (t) => {
  const server = await Server.start(t);
  const args = ["--name", "my shell", "--", "sh", "-c", 'printf "[%s]" "$@"; exit 7', "sh", "--help", "", "a b"];
  const { pid, ...result } = await runWith(server, args);
  assert.deepEqual(result, { status: 7, signal: null, output: "[--help][][a b]", errors: "" });
  const { name, runtime } = await server.exited(pid);
  assert.deepEqual([name, runtime], ["my shell", "native"]);
});

test("a signal reaches the program, and none is ignored or blocked that was not before", async (t) => {
  const server = await Server.start(t);
  const child = server.spawn(RINGSIDE, ["run", "cat"]);
  await server.process(child.pid);
  child.kill("SIGTERM");
  assert.equal((await child.wait()).signal, "SIGTERM");

  const masks = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"];
  assert.equal((await runWith(server, masks)).output, await output(t, masks[0], masks.slice(1)));
});

test("--socket chooses the server, and with none the program runs as ever", async (t) => {
  const server = await Server.start(t);
  const env = { RINGSIDE_SOCKET: join(server.folder, "none.sock") };
  const alone = await runWith(server, ["echo", "hello"], { env });
  assert.deepEqual([alone.status, alone.output, alone.errors], [0, "hello\n", ""]);
  await server.exited((await runWith(server, ["--socket", server.env.RINGSIDE_SOCKET, "true"], { env })).pid);
  assert.equal((await server.get("/v1/processes")).processes.length, 1);
});

test("the user's own LD_PRELOAD stays, in front", async (t) => {
  const server = await Server.start(t);
  const result = await runWith(server, ["printenv", "LD_PRELOAD"], { env: { LD_PRELOAD: "libm.so.6" } });
  assert.equal(result.output, `libm.so.6:${companion("libringside-preload.so")}\n`);
});

test("a runtime is known by its name, through a link, or by a script's first line", async (t) => {
  const server = await Server.start(t);
  symlinkSync(process.execPath, join(server.folder, "linked"));
  const cases = [
    [[join(server.folder, "linked"), "-e", ""], "node"],
    [[script(server, "tool", "#!/usr/bin/env -S A=1 node --no-warnings\n")], "node"],
    [[script(server, "moon", "#!/usr/bin/env luajit\n")], "luajit"],
    [[script(server, "plain", "exit 0\n")], "native"],
    [["--runtime", "NATIVE", "luajit", "-e", ""], "native"],
  ];
  for (const [args, runtime] of cases) {
    const { pid, status, errors } = await runWith(server, args);
    assert.deepEqual([status, errors, (await server.exited(pid)).runtime], [0, "", runtime], args.join(" "));
  }
});

test("every adapter loads from a prefix with spaces and quotes", async (t) => {
  const server = await Server.start(t);
  const { ringside } = installAt(server, `my "own" \\ prefix's`);
  const cases = [
    [["true"], "native"],
    [["java", "--version"], "jvm"],
    [[process.execPath, "-e", ""], "node"],
    [["luajit", "-e", ""], "luajit"],
  ];
  for (const [args, runtime] of cases) {
    const { pid, status, errors } = await runWith(server, args, { ringside });
    assert.deepEqual([status, errors, (await server.exited(pid)).runtime], [0, "", runtime]);
  }
});

test("what cannot be run gives the status of a shell, and the cause", async (t) => {
  const server = await Server.start(t);
  mkdirSync(join(server.folder, "folder"));
  const cases = [
    [["no-such-program"], 127, /cannot run no-such-program: not found in PATH/],
    [[""], 127, /not found/],
    [["./no/such/file"], 127, /No such file/],
    [[script(server, "orphan", "#!/no/such/interpreter\n")], 127, /its interpreter is missing/],
    [[script(server, "data", "", 0o644)], 126, /Permission denied/],
    [["data"], 126, /cannot run data: Permission denied/],
    [[join(server.folder, "folder")], 126, /Is a directory/],
    [[], 64, /run needs a program/],
    [["--runtime", "ruby", "true"], 64, /"ruby" is not a runtime; use jvm, node, luajit, dotnet or native/],
  ];
  for (const [args, status, cause] of cases) {
    const result = await runWith(server, args, { env: { PATH: server.folder } });
    assert.deepEqual([result.status, result.output], [status, ""], args.join(" "));
    assert.match(result.errors, cause);
  }
});

test("an adapter that is missing, or in a path that its runtime cannot read, is an error that says so", async (t) => {
  const server = await Server.start(t);
  const { prefix, ringside } = installAt(server, "a:b=c");
  const failure = async (...args) => {
    const { status, errors } = await runWith(server, args, { ringside });
    assert.equal(status, 126);
    return errors;
  };
  assert.match(await failure("true"), /dynamic linker cannot load .* has a ':'/);
  assert.match(await failure("java"), /JVM cannot load .* has a '='/);
  rmSync(join(prefix, "lib/ringside/libringside-luajit.so"));
  assert.match(await failure("luajit"), /libringside-luajit.so is missing.*install LuaJIT's headers/);
});

test("a static program runs, with a notice that it has no agent", async (t) => {
  const server = await Server.start(t);
  const { status, errors } = await runWith(server, [await compile(t, server, "-static")]);
  assert.equal(status, 5);
  assert.match(errors, /is statically linked/);
});

test("a program built with AddressSanitizer accepts the preloaded agent", async (t) => {
  const server = await Server.start(t);
  const { pid, status, errors } = await runWith(server, [await compile(t, server, "-fsanitize=address")]);
  assert.deepEqual([status, errors], [5, ""]);
  await server.exited(pid);
});
