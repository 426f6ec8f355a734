// The commands, as a user types them.
import assert from "node:assert/strict";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { Child, makeFolder, output, RINGSIDE, run, waitFor } from "../support/children.js";
import { isolatedEnvironment, Server } from "../support/server.js";

test("every command has --help and --version, and a usage error exits 64", async (t) => {
  const env = isolatedEnvironment(makeFolder(t));
  const commands = [...(await output(t, RINGSIDE, ["--help"])).matchAll(/^ {2}(\w+) /gm)].map((match) => match[1]);
  for (const name of ["serve", "demo", "ps", "tail", "token", "run"]) assert.ok(commands.includes(name), name);
  for (const command of commands) {
    assert.match(await output(t, RINGSIDE, [command, "--help"]), new RegExp(`^Usage: ringside ${command} `));
    assert.match(await output(t, RINGSIDE, [command, "--version"]), /^ringside \d+\.\d+\.\d+\n$/);
  }
  const mistakes = [
    [[], /Usage/],
    [["fly"], /"fly" is not a command/],
    [["ps", "--wide"], /--wide is not an option of ps/],
    [["ps", "extra"], /"extra"/],
    [["tail", "--count", "0"], /--count/],
    [["serve", "--listen"], /--listen needs a value/],
    [["serve", "--listen", "7464"], /"7464" is not HOST:PORT/],
    [["serve", "--listen", "0.0.0.0:0", "--no-auth"], /only on loopback/],
  ];
  for (const [args, cause] of mistakes) {
    const { status, errors } = await run(t, RINGSIDE, args, { env });
    assert.equal(status, 64, args.join(" "));
    assert.match(errors, cause);
  }
});

test("a generated token is private, found by the same user's commands, and kept across restarts", async (t) => {
  const folder = makeFolder(t);
  const options = { folder, env: { RINGSIDE_TOKEN: "" }, args: ["--data-dir", join(folder, "data/deep")] };
  const first = await Server.start(t, options);
  const token = (await output(t, RINGSIDE, ["token"], { env: first.env })).trim();
  assert.match(token, /^\w{32}$/);
  assert.equal(statSync(join(folder, "data/deep/token")).mode & 0o777, 0o600);
  await output(t, RINGSIDE, ["ps"], { env: first.env });
  await first.stop();
  assert.ok(!(first.child.output + first.child.errors).includes(token));

  const second = await Server.start(t, options);
  second.headers = { authorization: `Bearer ${token}` };
  await second.get("/v1/processes");
  writeFileSync(join(folder, "token"), "\ufeff edited \r\n\r\n");
  assert.equal(await output(t, RINGSIDE, ["token", "--data-dir", folder], { env: second.env }), "edited\n");
});

test("ps lists processes, and a name cannot move the cursor", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { name: "odd\n\x1b[2Jname" });
  const lines = (await output(t, RINGSIDE, ["ps"], { env: server.env })).trimEnd().split("\n");
  assert.match(lines[0], /^ID +PID +STATE/);
  assert.match(lines[1], new RegExp(`^p1-\\w+ +${actor.pid} +running +native .* odd  \\[2Jname$`));
  assert.deepEqual(
    JSON.parse(await output(t, RINGSIDE, ["ps", "--json"], { env: server.env })),
    await server.get("/v1/processes"),
  );
});

test("tail prints a process's events as text or as JSON", async (t) => {
  const server = await Server.start(t);
  const actor = await Actor.start(server, { name: "a shop&co" });
  const text = server.spawn(RINGSIDE, ["tail", "a shop&co", "--level", "error", "--count", "1"]);
  const json = server.spawn(RINGSIDE, ["tail", "--provider", "*Types", "--json"]);
  await waitFor("both sessions", async () => (await server.get("/v1/sessions")).sessions.length === 2);
  await server.finish(await server.session());
  await actor.do("mixed", "fire\x1b");

  assert.match(
    (await text.wait()).output,
    /^[\d-]{10}T\d\d:\d\d:\d\d\.\d{9}Z {2}a shop&co \d+\/\d+ {2}error +Test-Events:alarm {2}text="fire\\u001b"\n$/,
  );
  assert.equal(JSON.parse(await json.readLine()).event, "packed");
  await server.kill();
  const { status, errors } = await json.wait();
  assert.deepEqual([status, /cut off/.test(errors)], [1, true]);
});

test("a client says what is wrong: no server, a wrong token, a bad value", async (t) => {
  const server = await Server.start(t);
  const fails = async (args, env, status, cause) => {
    const result = await run(t, RINGSIDE, args, { env: { ...server.env, ...env } });
    assert.deepEqual([result.status, cause.test(result.errors)], [status, true], result.errors);
  };
  await fails(["ps"], { RINGSIDE_TOKEN: "wrong" }, 1, /refused the token/);
  await fails(["ps"], { RINGSIDE_TOKEN: "" }, 1, /wants a token/);
  await fails(["tail", "--level", "loud"], {}, 64, /"loud" is not a level/);
  await fails(["ps"], { RINGSIDE_URL: `unix:${server.folder}/nothing` }, 1, /no server answers/);
});

test("completion reaches the server with the options and variables that the command would use", async (t) => {
  const server = await Server.start(t);
  await server.session({ name: "flight" });
  const file = join(makeFolder(t), "token");
  writeFileSync(file, server.env.RINGSIDE_TOKEN, { mode: 0o600 });
  const complete = (words, env) =>
    output(t, RINGSIDE, ["--complete", "download", ...words, "fl"], {
      env: { ...server.env, RINGSIDE_TOKEN: "", ...env },
    });
  assert.equal(await complete([]), "words\n");
  assert.equal(await complete(["--token-file", file]), "words\nflight\trunning\n");
  assert.equal(await complete([], { RINGSIDE_TOKEN_FILE: file }), "words\nflight\trunning\n");
});

test("the server can listen on a Unix socket", async (t) => {
  const folder = makeFolder(t);
  const url = `unix:${folder}/http.sock`;
  const env = { ...isolatedEnvironment(folder), RINGSIDE_URL: url, RINGSIDE_TOKEN: "" };
  const server = new Child(t, RINGSIDE, ["serve", "--listen", url, "--no-auth"], { env });
  assert.match(await server.readLine(), /listening on unix:/);
  assert.equal(await output(t, RINGSIDE, ["ps", "--json"], { env }), '{"processes":[]}\n');
});

test("the curl lines that demo prints work as pasted, and Ctrl-C ends its workloads", async (t) => {
  const server = await Server.start(t);
  const demo = server.spawn(RINGSIDE, ["demo"]);
  await waitFor("the invitation", () => demo.output.includes("Ctrl-C") || !demo.running);
  assert.ok(demo.output.includes(`${server.url}/#token=`), demo.errors);
  await server.process("example-jit", (process) => process.code_ranges > 0);

  const lines = demo.output.match(/^ +curl .*/gm);
  const expected = [/"name":"shop"/, /"event":"order_placed"/, /"symbols":\[{"start"/, /"state":"running"/];
  assert.equal(lines.length, expected.length);
  for (const [i, line] of lines.entries())
    assert.match(await output(t, "sh", ["-c", line], { env: { no_proxy: "*" } }), expected[i]);

  demo.kill("SIGINT");
  assert.equal((await demo.wait()).status, 0);
  await server.exited("shop");
  await server.exited("example-jit");
});

test("demo under nohup outlives a hang-up", async (t) => {
  const server = await Server.start(t);
  const demo = server.spawn("nohup", [RINGSIDE, "demo", "--json"]);
  const { processes } = JSON.parse(await demo.readLine());
  const { pid } = await server.get(`/v1/processes/${processes.shop}`);
  demo.kill("SIGHUP");
  process.kill(pid, "SIGKILL");
  assert.equal((await demo.wait()).status, 1);
  assert.match(demo.errors, /a workload ended unexpectedly/);
});

test("demo starts a server of its own, also one that warns before it listens", async (t) => {
  // In a network of its own, since it tries the default port.
  const alone = ["-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  if ((await run(t, "unshare", [...alone, "true"])).status !== 0) return t.skip("it takes namespaces, and iproute2");
  const folder = makeFolder(t);
  writeFileSync(join(folder, "recordings"), "");
  const args = [...alone, RINGSIDE, "demo", "--json", "--data-dir", folder];
  const demo = new Child(t, "unshare", args, { env: isolatedEnvironment(folder) });
  assert.deepEqual(Object.keys(JSON.parse(await demo.readLine()).processes), ["shop", "example-jit"]);
  demo.kill("SIGINT");
  assert.equal((await demo.wait()).status, 0);
});
