// The ways to install from source: a clone, and the tarball of `make dist` on a machine with no Node.js.
import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { cpus } from "node:os";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { BUILD, makeFolder, output, run, SOURCE } from "../support/children.js";
import { Server } from "../support/server.js";

const patienceMs = 30 * 60_000;
const QUICKLY = ["CFLAGS=-O0", "CXXFLAGS=-O0"];
const JOBS = `-j${cpus().length}`;

/** The path, with every program but Node's. */
function pathWithoutNode(t) {
  const copies = process.env.PATH.split(delimiter)
    .filter(existsSync)
    .map((from) => {
      const names = readdirSync(from);
      const others = names.filter((name) => !/^(node|nodejs|npm|npx)$/.test(name));
      if (others.length === names.length) return from;
      const folder = makeFolder(t);
      for (const name of others) symlinkSync(join(from, name), join(folder, name));
      return folder;
    });
  return copies.join(delimiter);
}

/** A repository whose one commit is the work tree, without what git ignores. Returns its URL. */
async function publish(t) {
  const folder = makeFolder(t);
  const listing = ["-C", SOURCE, "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  const names = (await output(t, "git", listing)).split("\0").filter((name) => name && name !== "node_modules");
  for (const name of names.filter((each) => existsSync(join(SOURCE, each))))
    cpSync(join(SOURCE, name), join(folder, name), { verbatimSymlinks: true });
  const git = (...args) => output(t, "git", ["-c", "user.name=test", "-c", "user.email=", ...args], { cwd: folder });
  await git("init");
  await git("add", "--all");
  await git("commit", "--no-gpg-sign", "--message", "The work tree");
  return `file://${folder}`;
}

test("make distcheck passes with no Node.js, and what it installs does its main job", async (t) => {
  const folder = makeFolder(t);
  const source = join(folder, "source");
  await output(t, "make", ["-C", BUILD, "distdir", `distdir=${source}`], { patienceMs });
  const options = { cwd: folder, env: { PATH: pathWithoutNode(t) }, patienceMs };
  await output(t, "source/configure", QUICKLY, options);
  const log = await output(t, "make", [JOBS, "distcheck", `DISTCHECK_CONFIGURE_FLAGS=${QUICKLY.join(" ")}`], options);
  assert.match(log, /^ok: a profile\nok: the dashboard$.*archives ready for distribution/ms);

  rmSync(join(source, "web/dist"), { recursive: true });
  assert.match((await run(t, "source/configure", QUICKLY, options)).errors, /npm is needed.*--disable-web/);
});

test("a clone installs, does its main job with the clone gone, and needs no bundle with --disable-web", async (t) => {
  const folder = makeFolder(t);
  const [clone, prefix] = [join(folder, "clone"), join(folder, "prefix")];
  await output(t, "git", ["clone", await publish(t), clone]);
  const options = { cwd: clone, env: { npm_config_prefer_offline: "true" }, patienceMs };
  await output(t, "autoreconf", ["-i"], options);
  await output(t, "./configure", [`--prefix=${prefix}`, ...QUICKLY], options);
  await output(t, "make", [JOBS, "install"], options);

  for (const name of ["web/dist", "node_modules"]) rmSync(join(clone, name), { recursive: true });
  await output(t, "./configure", [`--prefix=${prefix}`, ...QUICKLY, "--disable-web"], options);
  await output(t, "make", [JOBS, "bin/ringside"], options);
  const bare = await Server.start(t, { program: join(clone, "bin/ringside") });
  assert.match((await bare.request("GET", "/")).json.detail, /built with --disable-web/);
  assert.deepEqual(await bare.get("/v1/processes"), { processes: [] });

  rmSync(clone, { recursive: true });
  const env = { PATH: `${prefix}/bin${delimiter}${process.env.PATH}`, PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig` };
  const log = await output(t, join(SOURCE, "tests/installed/main-job.sh"), [], { env, patienceMs });
  assert.match(log, /^ok: the dashboard$/m);
});
