// The files of contrib/deploy/: their own tools read them, and then their containers run here as they describe them.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { parseAllDocuments } from "yaml";
import { BUILD, makeFolder, output, RINGSIDE, run, SOURCE, waitFor } from "../support/children.js";
import { AS_ROOT, Container, liveProcesses, makeVolume, SERVER_UID, serverIn } from "../support/containers.js";
import { DEPLOY, Engine, GUIDE, Pod, variablesOf } from "../support/deployments.js";
import { examplesOf } from "../support/manual.js";
import { readPprof } from "../support/profiles.js";
import { TOKEN } from "../support/server.js";

const PROFILE = ["profile", "shop", "--duration", "1s", "--format", "folded", "--output", "-"];
const TOOLS = { PATH: [join(SOURCE, "build/deploy-tools/bin"), process.env.PATH].join(delimiter) };

async function workload(t, name) {
  const [, folder] = GUIDE.match(/kubectl apply --kustomize (\S+)/);
  const text = await output(t, "kubectl", ["kustomize", join(SOURCE, folder)], { env: TOOLS });
  return parseAllDocuments(text)
    .map((document) => document.toJS())
    .find(({ metadata }) => metadata.name === name);
}

async function assertRecordsShop(server, name) {
  const [{ id, pid }] = await liveProcesses(server, [name]);
  assert.equal(pid, 1);
  const session = await server.session({ process: name, store: "file" });
  const stream = await server.stream(`${session}/events`);
  assert.equal((await stream.find(({ event }) => event === "order_placed")).process, id);
  stream.close();
}

test("Compose takes its file, whose services find each other and pass the health check", AS_ROOT, async (t) => {
  const config = ["--file", join(DEPLOY, "compose.yaml"), "config", "--format", "json"];
  assert.match((await run(t, "docker-compose", config, { env: TOOLS })).errors, /RINGSIDE_TOKEN.*set it to a secret/);
  const read = await run(t, "docker-compose", config, { env: { ...TOOLS, RINGSIDE_TOKEN: TOKEN } });
  assert.deepEqual([read.status, read.errors], [0, ""]);
  const { services } = JSON.parse(read.output);

  // A new volume takes the owner of the image's folder.
  const [engine, volumes] = [new Engine(t), {}];
  const start = (service) => {
    assert.deepEqual([service.read_only, service.cap_drop], [true, ["ALL"]]);
    for (const { source } of service.volumes) volumes[source] ??= makeVolume(t, { uid: SERVER_UID, mode: 0o755 });
    return engine.start({
      image: service.image,
      entrypoint: service.entrypoint,
      args: service.command,
      uid: Number.parseInt(service.user, 10),
      env: service.environment,
      mounts: service.volumes.map((use) => ({
        folder: volumes[use.source],
        place: use.target,
        readOnly: use.read_only,
      })),
    });
  };
  start(services.shop);
  const server = await serverIn(start(services.ringside), TOKEN);
  assert.deepEqual(
    services.ringside.ports.map(({ target }) => target),
    [server.port],
  );
  await assertRecordsShop(server, "shop");

  const [form, ...check] = services.ringside.healthcheck.test;
  assert.equal(form, "CMD");
  assert.match((await server.child.exec(check)).output, /shop/);
  assert.equal((await server.child.exec(["env", "RINGSIDE_TOKEN=wrong", ...check])).status, 1);
});

test("a native sidecar passes its probes, and records its pod's program", AS_ROOT, async (t) => {
  const { server } = await Pod.start(new Engine(t), await workload(t, "shop"));
  await assertRecordsShop(server, "shop");
});

test("an init container gives an unmodified Node its agent", AS_ROOT, async (t) => {
  const { server, containers } = await Pod.start(new Engine(t), await workload(t, "greeter"));
  const [{ id, runtime }] = await liveProcesses(server, ["greeter"]);
  assert.equal(runtime, "node");
  assert.match(
    readFileSync(`/proc/${containers.greeter.first}/maps`, "utf8"),
    / \/opt\/ringside\/libringside\.so\.0$/m,
  );

  const url = `http://127.0.0.1:${await containers.greeter.publish(8080)}`;
  const greet = () => fetch(url).then((reply) => reply.text());
  assert.equal(await waitFor("a greeting", () => greet().catch(() => false)), "Hello");
  await waitFor("the name of its function", async () =>
    /\bgreet\b/.test(await server.get(`/v1/processes/${id}/perfmap`)),
  );
  assert.equal(containers.greeter.errors, "");
});

test("a node's server owns the kubelet's folder, and tells replicas apart by name", AS_ROOT, async (t) => {
  const engine = new Engine(t);
  const shop = await workload(t, "shop-on-node");
  await Pod.start(engine, shop, "shop-a");
  const { server } = await Pod.start(engine, await workload(t, "ringside"));
  await assertRecordsShop(server, "shop-a");
  await Pod.start(engine, shop, "shop-b");
  await liveProcesses(server, ["shop-a", "shop-b"]);
});

test("each variable of the guide loads its adapter from what the init container copied", AS_ROOT, async (t) => {
  const rows = [...GUIDE.matchAll(/^\| `(\w+)` \| `(\w+)` \| `(.*\/opt\/ringside\/.*)` \|$/gm)];
  const programs = {
    native: ["cat"],
    node: ["node", "--eval", "process.stdin.resume()"],
    jvm: [realpathSync((await output(t, "sh", ["-c", "command -v java"])).trim()), "-version"],
    luajit: ["luajit", "-e", "io.read()"],
  };
  assert.deepEqual(
    rows.map(([, runtime]) => runtime),
    Object.keys(programs),
  );
  const manifest = await workload(t, "greeter");
  const { spec } = manifest.spec.template;
  const [model] = spec.containers;
  const socket = model.env.find(({ name }) => name === "RINGSIDE_SOCKET");
  spec.containers = rows.map(([, runtime, name, value]) => ({
    ...model,
    name: runtime,
    command: programs[runtime],
    env: [socket, { name: "RINGSIDE_NAME", value: runtime }, { name, value }],
  }));
  const { server } = await Pod.start(new Engine(t), manifest);
  for (const [, runtime] of rows) assert.equal((await server.process(runtime)).runtime, runtime);
});

test("the guide's commands work through a forwarded port", AS_ROOT, async (t) => {
  const [, name, port] = GUIDE.match(/kubectl port-forward deployment\/(\S+) (\d+)/);
  const { server } = await Pod.start(new Engine(t), await workload(t, name));
  assert.equal(server.port, Number(port));
  await liveProcesses(server, ["shop"]);
  const script = examplesOf("docs/sidecar.md", "sh").find((example) => example.startsWith("ringside ps"));
  const env = { PATH: [join(BUILD, "bin"), process.env.PATH].join(delimiter) };
  const options = { cwd: makeFolder(t), env: { ...env, RINGSIDE_URL: server.url, RINGSIDE_TOKEN: TOKEN } };
  assert.match(await output(t, "sh", ["-ec", script], options), /shop/);
  assert.match(await output(t, "ringside", ["print", "shop.ringside"], options), /^\S/);
  assert.ok(readPprof(readFileSync(join(options.cwd, "shop.pprof"))).types.includes("cpu/nanoseconds"));
});

const UNIT = readFileSync(join(DEPLOY, "ringside.service"), "utf8");
const settingOf = (key) => UNIT.match(new RegExp(`^${key}=(.*)`, "m"))[1];

test("systemd finds nothing wrong with the unit, and rates it as well confined", async (t) => {
  const unit = join(makeFolder(t), "ringside.service");
  writeFileSync(unit, UNIT.replace("/usr/bin/ringside", RINGSIDE));
  const verdict = await run(t, "systemd-analyze", ["verify", "--man=no", unit]);
  assert.deepEqual([verdict.status, verdict.errors], [0, ""]);
  await output(t, "systemd-analyze", ["security", "--offline=yes", "--threshold=20", unit]);

  const root = makeFolder(t);
  mkdirSync(join(root, "etc"));
  const users = await run(t, "systemd-sysusers", ["--dry-run", `--root=${root}`, join(DEPLOY, "ringside.sysusers")]);
  assert.match(users.errors, new RegExp(`Creating user '${settingOf("User")}'`));
});

/** The system calls of one of systemd's groups. */
async function callsOf(t, group) {
  const listing = await output(t, "systemd-analyze", ["syscall-filter", group]);
  const members = [...listing.matchAll(/^ +([\w@-]+)$/gm)].map(([, name]) => name);
  return (await Promise.all(members.map((name) => (name.startsWith("@") ? callsOf(t, name) : name)))).flat();
}

test("the unit's command does its job with the unit's folders, and within its system calls", AS_ROOT, async (t) => {
  const engine = new Engine(t);
  const [runtime, state, trace] = [0o755, 0o700, 0o700].map((mode) => makeVolume(t, { uid: SERVER_UID, mode }));
  const socket = { folder: runtime, place: `/run/${settingOf("RuntimeDirectory")}` };
  const data = { folder: state, place: `/var/lib/${settingOf("StateDirectory")}` };
  const env = variablesOf(settingOf("Environment"));
  const strace = "strace --follow-forks --daemonize --quiet=all --raw=all --output=/trace/calls";
  const service = new Container(t, {
    image: engine.ringside.layer,
    uid: SERVER_UID,
    mounts: [socket, data, { folder: trace, place: "/trace" }],
    env,
    command: ["sh", "-c", `umask ${settingOf("UMask")}; exec ${strace} ${settingOf("ExecStart")}`],
  });
  assert.match(await service.readLine(), /http:\/\/127\.0\.0\.1:7464/);
  const mounts = [{ ...socket, readOnly: true }];
  engine.start({ image: "ringside", entrypoint: ["/usr/lib/ringside/example-shop"], uid: 1000, mounts, env });

  const token = await service.exec(UNIT.match(/`sudo (.*?)`/)[1].split(" "));
  const ringside = (...args) => service.exec(["env", `RINGSIDE_TOKEN=${token.output.trim()}`, "ringside", ...args]);
  await waitFor("the shop", async () => /shop/.test((await ringside("ps")).output));
  service.kill(`SIG${settingOf("ExecReload").match(/kill -(\w+) \$MAINPID/)[1]}`);
  await waitFor("a profile", async () => /run_till/.test((await ringside(...PROFILE)).output));
  const recorded = await ringside("record", "--duration", "100ms", "--output", "/trace/shop.ringside");
  assert.equal(recorded.status, 0, recorded.errors);
  service.kill("SIGTERM");
  assert.equal((await service.wait()).status, 0);

  const allowed = new Set(await callsOf(t, settingOf("SystemCallFilter")));
  const made = new Set(readFileSync(join(trace, "calls"), "utf8").match(/(?<=^\d+ +)\w+(?=\()/gm));
  assert.ok(made.has("recvmsg") && made.has("fdatasync"), [...made].join(" "));
  assert.deepEqual(
    [...made].filter((call) => !allowed.has(call)),
    [],
  );
});
