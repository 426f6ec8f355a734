// The Containerfile's steps, in bare Debian roots: the first makes the .deb files from the tarball, the last installs them.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD_PATIENCE_MS, buildContainerfile } from "../support/bare-root.js";
import { BUILD, Child, makeFolder, output, RINGSIDE } from "../support/children.js";
import { AS_ROOT } from "../support/containers.js";
import { childrenOf } from "../support/proc.js";

const MAIN_JOB = "tests/installed/main-job.sh";
const patienceMs = BUILD_PATIENCE_MS;

test("the Debian packages and the image", AS_ROOT, async (t) => {
  const source = join(makeFolder(t), "source");
  await output(t, "make", ["-C", BUILD, "distdir", `distdir=${source}`], { patienceMs });
  const { build, image } = await buildContainerfile(t, join(source, "contrib/deploy/Containerfile"), source, {
    DEB_BUILD_OPTIONS: "noopt nocheck noautodbgsym",
  });
  const debs = readdirSync(join(build.root, "build")).filter((name) => name.endsWith(".deb"));
  const paths = debs.map((name) => `/build/${name}`);
  await build.run(t, ["apt-get", "install", "--yes", "--no-install-recommends", "curl", ...paths]);

  await t.test("there are three packages, of the program's version, and lintian finds nothing", async (t) => {
    const version = (await output(t, RINGSIDE, ["--version"])).trim().split(" ")[1];
    assert.deepEqual(
      debs.map((name) => name.split("_").slice(0, 2)).sort(),
      ["libringside-dev", "libringside0", "ringside"].map((name) => [name, version]),
    );
    const outside = paths.map((path) => join(build.root, path));
    const options = ["--allow-root", "--fail-on", "none", "--tag-display-limit", "0"];
    assert.equal(await output(t, "lintian", [...options, ...outside], { patienceMs }), "");
  });

  await t.test("installed from the packages, it does its main job, and its service is there but off", async (t) => {
    await build.run(t, [MAIN_JOB], { user: "1000:1000" });
    assert.ok(existsSync(join(build.root, "lib/systemd/system/ringside.service")));
    assert.ok(!existsSync(join(build.root, "etc/systemd/system/multi-user.target.wants/ringside.service")));
    assert.match(await build.run(t, ["dpkg-query", "--status", "ringside"]), /^Recommends: .*libcapstone\d/m);
  });

  await t.test("the image's entry point, as no root, serves another root that shares its volume", async (t) => {
    // A network of its own, so that the image's own port is free.
    const withLoopback = ["--net", "sh", "-c", 'ip link set lo up && exec unshare "$@"', "sh"];
    const server = new Child(t, "unshare", [...withLoopback, ...image.launch([...image.entrypoint, ...image.command])]);
    assert.match(await server.readLine(), new RegExp(`http://[0-9.]+:${image.port}\\b`));
    const [pid] = childrenOf(server.pid);
    assert.match(readFileSync(`/proc/${pid}/status`, "utf8"), /^Uid:(\t7464){4}\nGid:(\t7464){4}$/m);

    const token = (await image.run(t, ["ringside", "token"])).trim();
    const client = build.launch([MAIN_JOB, "--server", `http://127.0.0.1:${image.port}`], {
      user: "1000:1000",
      env: { RINGSIDE_SOCKET: image.env.RINGSIDE_SOCKET, RINGSIDE_TOKEN: token },
      binds: Object.fromEntries(image.volumes.map((volume) => [volume, join(image.root, volume)])),
    });
    await output(t, "nsenter", [`--net=/proc/${pid}/ns/net`, "unshare", ...client], { patienceMs });

    process.kill(pid, "SIGTERM");
    assert.equal((await server.wait()).status, 0, server.errors);
  });

  await t.test("an init container can copy the agent and every adapter out of the image", async (t) => {
    await image.run(t, ["cp", "-R", "/usr/lib/libringside.so.0", "/usr/lib/ringside", "/run/ringside/"]);
    const copied = readdirSync(join(image.root, "run/ringside/ringside"));
    for (const adapter of ["preload", "jvm", "node", "luajit", "dotnet"])
      assert.ok(copied.includes(`libringside-${adapter}.so`), adapter);
    assert.ok(!existsSync(join(image.root, "usr/bin/gcc")));
  });
});
