// Busy programs of each runtime, and the share of their sampled stacks that reach the thread's root.
import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { makeFolder, RINGSIDE } from "./children.js";
import { compileCSharp, DOTNET_ENVIRONMENT } from "./dotnet.js";
import { stacksOf, sum } from "./profiles.js";
import { companion, compileJava, program } from "./runtimes.js";
import { profileUntil, SAMPLERS } from "./sampling.js";
import { Server } from "./server.js";

const FOR_EVER = "100000";

function nginx(folder) {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${folder};`);
  writeFileSync(join(folder, "page.html"), Array.from({ length: 20000 }, (_, i) => `<p>${i * i}</p>`).join(""));
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
     http { ${temporary.join(" ")} access_log access.log; gzip on; gzip_types *;
            server { listen unix:${folder}/http.sock; root ${folder}; } }`,
  );
  return [RINGSIDE, "run", "/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"];
}

async function requestPages(folder, child) {
  const options = { socketPath: join(folder, "http.sock"), path: "/page.html", headers: { "accept-encoding": "gzip" } };
  while (child.running)
    await new Promise((done) => get(options, (reply) => reply.resume().on("close", done)).on("error", done));
}

/** With `hasWalker` the agent chooses signals by itself. */
export const PROGRAMS = [
  { name: "Python", command: () => [RINGSIDE, "run", "/usr/bin/python3", program("workload.py")] },
  { name: "nginx", command: ({ folder }) => nginx(folder), drive: requestPages },
  { name: "Example JIT", command: () => [companion("example-jit"), "--seconds", "3600"], skip: process.arch !== "x64" },
  {
    name: "Java",
    hasWalker: true,
    command: async ({ owner, folder }) => [
      ...[RINGSIDE, "run", "java", "-cp", await compileJava(owner, "CompileJdk.java")],
      ...["CompileJdk", folder, FOR_EVER],
    ],
  },
  { name: "Node", command: () => [RINGSIDE, "run", process.execPath, program("workload.cjs"), FOR_EVER] },
  {
    name: "LuaJIT",
    hasWalker: true,
    command: () => [RINGSIDE, "run", "luajit", program("workload.lua"), FOR_EVER],
    skip: process.arch !== "x64",
  },
  {
    name: ".NET",
    env: DOTNET_ENVIRONMENT,
    command: async ({ owner }) => [RINGSIDE, "run", "dotnet", await compileCSharp(owner, "Subject.cs"), "work 3600000"],
  },
].filter(({ skip }) => !skip);

export const samplersOf = ({ hasWalker }) => (hasWalker ? ["auto"] : SAMPLERS);

/** Where glibc and the kernel begin a thread. */
const ROOT = /^(_start|(__)?(GI_+)?clone3?|thread_start)$/;

/** A stripped program's `_start` has no name. */
const isAtRoot = ({ names }) => ROOT.test(names.at(-1)) || /^__libc_start_main/.test(names.at(-2));

/** Returns the profile, with `whole` and `falselyWhole`: samples that are marked so, and of those, that are not. */
export async function measureRoots(owner, subject, sampler, samples) {
  const server = await Server.start(owner);
  const folder = makeFolder(owner);
  const [command, ...args] = await subject.command({ owner, folder });
  const child = server.spawn(command, args, { env: { ...subject.env, RINGSIDE_SAMPLER: sampler } });
  const driving = subject.drive?.(folder, child);
  await server.process(child.pid);
  const profile = await profileUntil(server, { process: String(child.pid), samples });
  child.kill("SIGKILL");
  await Promise.all([child.wait(), driving]);
  const whole = stacksOf(profile).filter(({ truncated }) => !truncated);
  const falselyWhole = whole.filter((stack) => !isAtRoot(stack));
  return { ...profile, whole: sum(whole, "samples"), falselyWhole: sum(falselyWhole, "samples") };
}
