// The agents' socket between real users, and the agent in setuid and setgid programs.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { chmodSync, chownSync, copyFileSync, existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, Child, makeFolder, onCleanup, output, RINGSIDE } from "../support/children.js";
import { audited } from "../support/security.js";
import { Server } from "../support/server.js";

const asRoot = { skip: process.getuid() !== 0 && "it takes root to be another user" };
const HOST = join(BUILD, "tests/privileged-host");

/** Users that the machine does not have, with copies of the programs that they can reach. */
class Machine {
  constructor(owner) {
    this.owner = owner;
    this.folder = makeFolder(owner);
    chmodSync(this.folder, 0o755);
    const first = randomInt(40_000, 60_000);
    [this.user, this.other, this.service] = [first, first + 1, first + 2];
    this.ringside = this.install(RINGSIDE, "ringside");
    this.host = this.install(HOST, "host");
  }

  install(program, name, { uid = 0, gid = 0, mode = 0o755 } = {}) {
    const path = join(this.folder, name);
    copyFileSync(program, path);
    chownSync(path, uid, gid);
    chmodSync(path, mode);
    return path;
  }

  /** It fails rather than use a folder that is not the test's own. */
  openFolder(path) {
    mkdirSync(path);
    onCleanup(this.owner, () => rmSync(path, { recursive: true }));
    chmodSync(path, 0o777);
    return path;
  }

  defaultSocketOf = (uid) => join(this.openFolder(`/tmp/ringside-${uid}`), "agent.sock");
  newSocket = () => join(this.openFolder(join(this.folder, `socket-${randomInt(2 ** 40)}`)), "agent.sock");

  serve(uid, socket, args = []) {
    const folder = this.openFolder(join(this.folder, `home-${randomInt(2 ** 40)}`));
    const env = { RINGSIDE_SOCKET: socket };
    return Server.start(this.owner, { folder, program: this.ringside, args, env, uid, gid: uid });
  }

  async start(uid, { program = this.host, args = [], env = {} } = {}) {
    const host = new Child(this.owner, program, args, { env, uid, gid: uid });
    host.report = JSON.parse(await host.readLine());
    assert.deepEqual([host.report.started, host.report.added], [0, 0]);
    return host;
  }

  /** A request sees every process that has called ringside_start, so there is nothing to wait for. */
  async sees(server, uid, options) {
    const host = await this.start(uid, options);
    return (await server.request("GET", `/v1/processes/${host.pid}`)).status === 200;
  }
}

test("the default socket is its user's alone", async (t) => {
  const server = await Server.start(t, { env: { RINGSIDE_SOCKET: "" } });
  const { socket } = await server.get("/v1/server");
  assert.deepEqual([statSync(socket).mode & 0o777, statSync(join(socket, "..")).mode & 0o777], [0o600, 0o700]);
});

test("--allow-user keeps other users' processes out, and harms none", asRoot, async (t) => {
  const machine = new Machine(t);
  const { user, other, service } = machine;
  const [open, guarded] = [machine.newSocket(), machine.newSocket()];
  assert.ok(await machine.sees(await machine.serve(service, open), other, { args: [open] }));

  const server = await machine.serve(service, guarded, ["--allow-user", String(user), "--allow-user", "root"]);
  for (const uid of [user, service, 0]) assert.ok(await machine.sees(server, uid, { args: [guarded] }));
  const refused = await machine.start(other, { args: [guarded] });
  await audited(server, { action: "connectAgent", outcome: "refused", peer: `uid ${other}, pid ${refused.pid}` });
  assert.equal((await server.get("/v1/processes")).processes.length, 3);
  refused.process.stdin.end();
  assert.equal((await refused.wait()).status, 0);
});

test("at the default path, an agent talks only to its own user's server or root's", asRoot, async (t) => {
  const machine = new Machine(t);
  const { user, other } = machine;
  const socket = machine.defaultSocketOf(user);
  for (const uid of [other, user, 0]) {
    const server = await machine.serve(uid, socket);
    const host = await machine.start(user);
    assert.equal((await server.request("GET", `/v1/processes/${host.pid}`)).status, uid === other ? 404 : 200);
    await server.stop();
  }
});

test(
  "RINGSIDE_SERVER_UID says whose server may hold a given path, and a bad value opens nothing",
  asRoot,
  async (t) => {
    const machine = new Machine(t);
    const { user, other, service } = machine;
    const socket = machine.newSocket();
    const server = await machine.serve(service, socket);
    const sees = (value) =>
      machine.sees(server, user, { env: { RINGSIDE_SOCKET: socket, RINGSIDE_SERVER_UID: value } });
    assert.ok(await sees(""));
    assert.ok(await sees(`${service}`));
    for (const value of [`${other}`, "0", `${service}x`, "-1", `${2 ** 32 + service}`])
      assert.ok(!(await sees(value)), value);
  },
);

test("a setuid or setgid program does not talk to the server of whoever runs it", asRoot, async (t) => {
  const machine = new Machine(t);
  const { user, service } = machine;
  const setgid = machine.install(HOST, "setgid", { gid: service, mode: 0o2755 });
  const setuid = machine.install(HOST, "setuid", { uid: service, mode: 0o4755 });
  const [ofUser, ofService] = [machine.defaultSocketOf(user), machine.defaultSocketOf(service)];

  const usersOwn = await machine.serve(user, ofUser);
  assert.ok(await machine.sees(usersOwn, user));
  assert.ok(!(await machine.sees(usersOwn, user, { program: setgid })));
  await usersOwn.stop();
  assert.ok(await machine.sees(await machine.serve(0, ofUser), user, { program: setgid }));

  const posing = await machine.serve(user, ofService);
  const env = { RINGSIDE_SERVER_UID: `${user}` };
  assert.ok(!(await machine.sees(posing, user, { program: setuid, env })));
  await posing.stop();
  const runtimeFolder = machine.openFolder(join(machine.folder, "runtime"));
  const server = await machine.serve(service, ofService);
  assert.ok(await machine.sees(server, user, { program: setuid, env: { XDG_RUNTIME_DIR: runtimeFolder } }));
});

test("each variable that the agent reads works in a plain program, and not in a setuid one", asRoot, async (t) => {
  const machine = new Machine(t);
  const { user, service } = machine;
  const setuid = machine.install(HOST, "setuid", { uid: service, mode: 0o4755 });
  const socket = machine.newSocket();
  const server = await machine.serve(0, socket);
  const dumps = machine.openFolder(join(machine.folder, "dumps"));

  /** Any other variable gets a bad value, which shows as a warning. */
  const values = { RINGSIDE_SOCKET: join(dumps, "none.sock"), RINGSIDE_JITDUMP: dumps };
  const constants = await output(t, "readelf", ["-W", "-p", ".rodata", join(BUILD, "lib/libringside.so.0")]);
  const variables = [...new Set(constants.match(/RINGSIDE_[A-Z_]+$/gm))];
  assert.ok(variables.length >= 14 && variables.includes("RINGSIDE_COLLECT"), variables.join());

  async function effectOf(program, env) {
    const host = await machine.start(user, { program, args: [socket], env });
    assert.equal(host.report.secure, Number(program === setuid), "the folder must allow setuid programs");
    const { name, runtime, warnings } = (await server.request("GET", `/v1/processes/${host.pid}`)).json;
    host.process.stdin.end();
    await host.wait();
    return { name, runtime, warnings, dump: existsSync(join(dumps, `jit-${host.pid}.dump`)) };
  }
  const [plainly, securely] = [await effectOf(machine.host, {}), await effectOf(setuid, {})];
  assert.equal(securely.name, "setuid");
  for (const variable of variables.filter((name) => name !== "RINGSIDE_COLLECT")) {
    const env = { [variable]: values[variable] ?? "nonsense" };
    assert.notDeepEqual(await effectOf(machine.host, env), plainly, variable);
    assert.deepEqual(await effectOf(setuid, env), securely, variable);
  }

  // Root runs these, and the program is setgid: then nothing but the agent's own rule keeps it from the spool.
  const setgid = machine.install(HOST, "setgid", { gid: service, mode: 0o2755 });
  for (const program of [machine.host, setgid]) {
    const collector = new Child(t, RINGSIDE, ["collect", "-o", `${program}.rsc`, "--", program, socket]);
    const { recording } = JSON.parse(await collector.readLine());
    collector.process.stdin.end();
    await collector.wait();
    assert.equal(recording !== 0, program !== setgid);
  }
});

test("the agent has no way to its environment but secure_getenv", async (t) => {
  const imports = await output(t, "nm", ["-D", "--undefined-only", join(BUILD, "lib/libringside.so.0")]);
  assert.deepEqual(imports.match(/\w*(getenv|environ)\w*/g), ["secure_getenv"]);
});
