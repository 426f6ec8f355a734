// Debian roots with nothing installed, and a Containerfile's steps run in them as an engine would run them. Needs root.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { makeFolder, output } from "./children.js";

export const BUILD_PATIENCE_MS = 30 * 60_000;

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** What Debian's slim images tell dpkg. */
const SLIM = [
  "force-unsafe-io",
  "path-exclude=/usr/share/doc/*",
  "path-exclude=/usr/share/locale/*",
  "path-exclude=/usr/share/man/*",
];

async function debianMirror(t) {
  const filters = ["Origin: Debian", "Label: Debian"];
  const mirrors = await output(t, "apt-get", ["indextargets", "--format", "$(REPO_URI)", ...filters]);
  assert.ok(mirrors, "apt knows no Debian mirror; on Debian, run apt-get update");
  return mirrors.split("\n")[0];
}

/** Stands in for the image of that name. */
async function bootstrap(t, image) {
  const [, suite] = image.match(/^debian:(\w+)-slim$/);
  const root = join(makeFolder(t), "root");
  const options = ["--quiet", "--variant=minbase", ...SLIM.map((line) => `--dpkgopt=${line}`)];
  const command = ["--mount", "mmdebstrap", ...options, suite, root, await debianMirror(t)];
  await output(t, "unshare", command, { patienceMs: BUILD_PATIENCE_MS });
  return root;
}

/** One stage of a build, and what it has been told so far. */
class Stage {
  env = {};
  args = {};
  workdir = "/";
  user = "0:0";
  volumes = [];

  constructor(root) {
    this.root = root;
  }

  /**
   * The command line that runs `command` in the root, with mount and PID namespaces of its own: its mounts never show
   * outside, and nothing outlives it. `binds` maps a folder inside to one outside.
   */
  launch(command, { env = {}, binds = {}, user = this.user } = {}) {
    const script = `set -e; root=$1; shift
      mount -t proc proc "$root/proc"
      while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --rbind "$2" "$root$1"; shift 2; done
      shift; exec "$@"`;
    const [uid, gid] = user.split(":");
    const variables = Object.entries({ PATH, ...this.env, ...env }).map((pair) => pair.join("="));
    return [
      ...["--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script, "sh", this.root],
      ...Object.entries({ "/dev": "/dev", ...binds }).flat(),
      // A change of user would otherwise cancel --kill-child.
      ...[
        "--",
        "chroot",
        this.root,
        "setpriv",
        `--reuid=${uid}`,
        `--regid=${gid}`,
        "--clear-groups",
        "--pdeathsig=keep",
      ],
      ...["env", "--ignore-environment", `--chdir=${this.workdir}`, ...variables, ...command],
    ];
  }

  run(t, command, options) {
    return output(t, "unshare", this.launch(command, options), { patienceMs: BUILD_PATIENCE_MS });
  }
}

function instructionsOf(path) {
  const lines = readFileSync(path, "utf8").replaceAll("\\\n", "").split("\n");
  return lines.filter((line) => /^[^#]/.test(line)).map((line) => line.match(/^(\S+) +(.*)$/).slice(1));
}

const assignmentsOf = (text) =>
  Object.fromEntries([...text.matchAll(/(\w+)=(?:"([^"]*)"|(\S*))/g)].map(([, key, a, b]) => [key, a ?? b]));

/** Returns the stages by name, and the last as `image`. An instruction that it does not know is a failure. */
export async function buildContainerfile(t, path, context, buildArgs) {
  const [stages, bases] = [{}, {}];
  let stage;
  const steps = {
    async FROM(text) {
      const [image, name = "image"] = text.split(" AS ");
      bases[image] ??= await bootstrap(t, image);
      stage = stages[name] = new Stage(join(makeFolder(t), name));
      await output(t, "cp", ["--archive", bases[image], stage.root], { patienceMs: BUILD_PATIENCE_MS });
    },
    ARG(text) {
      for (const [key, value] of Object.entries(assignmentsOf(text))) stage.args[key] = buildArgs[key] ?? value;
    },
    async COPY(text) {
      const [from, to] = text.split(" ");
      const target = join(stage.root, resolve(stage.workdir, to));
      mkdirSync(dirname(target), { recursive: true });
      await output(t, "cp", ["--archive", "--no-target-directory", join(context, from), target]);
    },
    RUN(text) {
      const [mount = "", from, source, target] =
        text.match(/^--mount=type=bind,from=(\w+),source=(\S+),target=(\S+)/) ?? [];
      const binds = mount ? { [target]: join(stages[from].root, source) } : {};
      return stage.run(t, ["sh", "-c", text.slice(mount.length)], { env: stage.args, binds });
    },
    WORKDIR(text) {
      stage.workdir = text;
      mkdirSync(join(stage.root, text), { recursive: true });
    },
    ENV: (text) => Object.assign(stage.env, assignmentsOf(text)),
    USER: (user) => Object.assign(stage, { user }),
    VOLUME: (text) => stage.volumes.push(text),
    EXPOSE: (port) => Object.assign(stage, { port }),
    ENTRYPOINT: (text) => Object.assign(stage, { entrypoint: JSON.parse(text) }),
    CMD: (text) => Object.assign(stage, { command: JSON.parse(text) }),
  };
  for (const [name, text] of instructionsOf(path)) {
    assert.ok(steps[name], `this runner does not know ${name}`);
    await steps[name](text);
  }
  return stages;
}
