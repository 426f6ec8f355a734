// What an engine and a kubelet would do with the files of contrib/deploy/, as far as those files ask.
import assert from "node:assert/strict";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SOURCE } from "./children.js";
import { Container, makeImage, makeVolume, RINGSIDE_FILES, serverIn } from "./containers.js";
import { TOKEN } from "./server.js";

export const DEPLOY = join(SOURCE, "contrib/deploy");
export const GUIDE = readFileSync(join(SOURCE, "docs/sidecar.md"), "utf8");

/** From "A=1 B=2". */
export const variablesOf = (text) => Object.fromEntries(text.split(" ").map((pair) => pair.split("=")));

/** The settings of the Containerfile's last stage. */
function imageSettings() {
  const stage = readFileSync(join(DEPLOY, "Containerfile"), "utf8")
    .split(/^FROM /m)
    .at(-1);
  const argumentOf = (instruction) => stage.match(new RegExp(`^${instruction} (.*)`, "m"))[1];
  return {
    env: variablesOf(argumentOf("ENV")),
    entrypoint: JSON.parse(argumentOf("ENTRYPOINT")),
    args: JSON.parse(argumentOf("CMD")),
  };
}

/** One machine. Ringside's image has the build; any other has just what this machine has. */
export class Engine {
  hostPaths = {};

  constructor(owner) {
    this.owner = owner;
    this.ringside = { layer: makeImage(owner, RINGSIDE_FILES), ...imageSettings() };
  }

  start({ image, entrypoint, args, env, ...options }) {
    const base = /(^|\/)ringside(:|$)/.test(image) ? this.ringside : { layer: makeImage(this.owner) };
    const command = entrypoint ? [...entrypoint, ...(args ?? [])] : [...base.entrypoint, ...(args ?? base.args)];
    return new Container(this.owner, { ...options, image: base.layer, env: { ...base.env, ...env }, command });
  }
}

export class Pod {
  containers = {};

  /** Starts a workload's containers in their order. `server` is a client of Ringside's, which has passed its probes. */
  static async start(engine, workload, name = workload.metadata.name) {
    const { spec, metadata } = workload.spec.template;
    assert.deepEqual(workload.spec.selector.matchLabels, metadata.labels);
    const pod = Object.assign(new Pod(), { engine, name });
    pod.volumes = Object.fromEntries(spec.volumes.map((volume) => [volume.name, pod.#makeVolume(volume)]));
    for (const container of spec.initContainers ?? []) {
      const child = await pod.#run(container);
      if (container.restartPolicy !== "Always") assert.equal((await child.wait()).status, 0, child.errors);
    }
    for (const container of spec.containers) await pod.#run(container);
    return pod;
  }

  #makeVolume({ emptyDir, hostPath, secret }) {
    const { owner, hostPaths } = this.engine;
    if (emptyDir) return makeVolume(owner);
    const folder = makeVolume(owner, { mode: 0o755 });
    if (hostPath) {
      hostPaths[hostPath.path] ??= folder;
      return hostPaths[hostPath.path];
    }
    const [, name, key] = GUIDE.match(/kubectl create secret generic (\S+) --from-literal=(\w+)=/);
    assert.equal(secret.secretName, name);
    writeFileSync(join(folder, key), TOKEN);
    chmodSync(join(folder, key), secret.defaultMode ?? 0o644);
    return folder;
  }

  #valueOf({ value, valueFrom }) {
    if (value === undefined) assert.equal(valueFrom.fieldRef.fieldPath, "metadata.name");
    return value ?? this.name;
  }

  async #run(container) {
    const { runAsUser, readOnlyRootFilesystem, allowPrivilegeEscalation, capabilities } = container.securityContext;
    // All that tests/container allows.
    assert.deepEqual(
      [readOnlyRootFilesystem, allowPrivilegeEscalation, capabilities],
      [true, false, { drop: ["ALL"], ...(runAsUser === 0 && { add: ["CHOWN"] }) }],
    );
    assert.ok(container.resources.limits.memory, `${container.name} has a limit`);
    const child = this.engine.start({
      image: container.image,
      entrypoint: container.command,
      args: container.args,
      uid: runAsUser,
      env: Object.fromEntries((container.env ?? []).map((variable) => [variable.name, this.#valueOf(variable)])),
      mounts: container.volumeMounts.map(({ name, mountPath, readOnly }) => ({
        folder: this.volumes[name],
        place: mountPath,
        readOnly,
      })),
    });
    this.containers[container.name] = child;
    if (container.args?.[0] === "serve") await this.#probe(container, child);
    return child;
  }

  async #probe({ startupProbe, livenessProbe, readinessProbe, ports }, child) {
    this.server = await serverIn(child, TOKEN);
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe ?? livenessProbe]) {
      assert.equal(ports.find(({ name }) => name === httpGet.port).containerPort, this.server.port);
      // A kubelet has no token, and calls the pod by its address.
      const { status } = await this.server.request("GET", httpGet.path, undefined, { host: "192.0.2.1:7464" });
      assert.equal(status, 200, httpGet.path);
    }
  }
}
