// What docs/sidecar.md says that a .NET program's pod needs.
import assert from "node:assert/strict";
import { chmodSync, realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import { after, test } from "node:test";
import { output, waitFor } from "../support/children.js";
import {
  AS_ROOT,
  Container,
  makeImage,
  makeVolume,
  RINGSIDE_FILES,
  SERVER_UID,
  serverIn,
} from "../support/containers.js";
import { compileCSharp, DOTNET_ENVIRONMENT } from "../support/dotnet.js";
import { TOKEN } from "../support/server.js";

const assembly = await compileCSharp({ after }, "Subject.cs");
chmodSync(dirname(assembly), 0o755);

async function startPod(t, { sharesPids, uid }) {
  const image = makeImage(t, RINGSIDE_FILES);
  const pause = new Container(t, { image, uid: 65535, command: ["sh", "-c", "echo; exec cat"] });
  await pause.readLine();
  const socket = { folder: makeVolume(t), place: "/run/ringside" };
  const common = { image, beside: sharesPids ? pause : undefined };
  const env = { RINGSIDE_SOCKET: "/run/ringside/agent.sock", RINGSIDE_TOKEN: TOKEN, RINGSIDE_LISTEN: "0.0.0.0:7464" };
  const command = ["ringside", "serve"];
  const server = await serverIn(
    new Container(t, { ...common, uid: SERVER_UID, mounts: [socket], env, command }),
    TOKEN,
  );

  const dotnet = realpathSync((await output(t, "sh", ["-c", "command -v dotnet"])).trim());
  new Container(t, {
    ...common,
    uid,
    mounts: [
      socket,
      { folder: makeVolume(t), place: "/tmp" },
      { folder: dirname(dotnet), place: "/opt/dotnet", readOnly: true },
      { folder: dirname(assembly), place: "/app", readOnly: true },
    ],
    env: {
      ...DOTNET_ENVIRONMENT,
      RINGSIDE_SOCKET: env.RINGSIDE_SOCKET,
      LD_PRELOAD: "/usr/lib/ringside/libringside-dotnet.so",
    },
    command: ["/opt/dotnet/dotnet", `/app/${basename(assembly)}`],
  });
  return server;
}

test("with one PID namespace and one user, a sidecar names .NET's methods", AS_ROOT, async (t) => {
  const server = await startPod(t, { sharesPids: true, uid: SERVER_UID });
  const { id } = await server.process("dotnet");
  await waitFor("the name of Main", async () => /::Main\(/.test(await server.get(`/v1/processes/${id}/perfmap`)));
});

for (const [lack, pod] of [
  ["a PID namespace of its own", { sharesPids: false, uid: SERVER_UID }],
  ["another user", { sharesPids: true, uid: 1000 }],
]) {
  test(`a .NET program with ${lack} has a warning that says what the server needs`, AS_ROOT, async (t) => {
    const { warnings } = await (await startPod(t, pod)).process("dotnet");
    assert.match(warnings.join("\n"), /the server must see its pid, and be its user or root/);
  });
}
