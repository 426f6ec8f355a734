// Directs tests/programs/profiled_host.c, and reads profiles.
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Profile } from "pprof-format";
import { BUILD } from "./children.js";
import { NativeHost } from "./native.js";
import { Server } from "./server.js";

export const PROFILED_HOST = join(BUILD, "tests/profiled-host");

/** With "grinder" among `first`, a thread of that name is busy in `grind` for ever. */
export const startHost = (server, first = [], options = {}) =>
  NativeHost.start(server, { command: [PROFILED_HOST], first: ["start", ...first], ...options });

export async function setUp(t, first, options) {
  const server = await Server.start(t, options);
  return { server, host: await startHost(server, first) };
}

/** A session that takes samples and nothing else. */
export const sampling = (server, spec = {}) =>
  server.session({ providers: [{ name: "Ringside-Profile" }], profile: { frequency: 1000 }, ...spec });

/** The JSON profile of what the host does in `work`. */
export async function profileOf(server, work, spec) {
  const session = await sampling(server, spec);
  await work();
  await server.post(`${session}/stop`);
  return server.get(`${session}/profile?format=json`);
}

/** A JSON profile's stacks, with `frames` as objects and their `names`, both leaf first. */
export const stacksOf = (profile) =>
  profile.stacks.map((stack) => {
    const frames = stack.frames.map((index) => profile.frames[index]).reverse();
    return { ...stack, frames, names: frames.map(({ name }) => name) };
  });

/** A very busy machine can hold the server up for so long that sampling pauses, which makes a profile partial. */
export const hasPaused = ({ warnings }) => warnings.some((warning) => warning.includes("sampling paused"));

export const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);

/** The nanoseconds in the stacks that have all these functions. */
export const timeIn = (profile, ...names) =>
  sum(
    stacksOf(profile).filter((stack) => names.every((name) => stack.names.includes(name))),
    "weight_ns",
  );

/** Reads pprof with a decoder that is not ours. `stacks` have `names`, leaf first, `values` and `labels`. */
export function readPprof(bytes) {
  const raw = gunzipSync(bytes);
  const profile = Profile.decode(raw);
  const text = (index) => profile.stringTable.strings[Number(index)];
  const namesAt = (id) =>
    profile.location[Number(id) - 1].line.map(({ functionId }) => text(profile.function[Number(functionId) - 1].name));
  return {
    ...profile,
    size: raw.length,
    text,
    types: profile.sampleType.map(({ type, unit }) => `${text(type)}/${text(unit)}`),
    comments: profile.comment.map(text),
    stacks: profile.sample.map(({ locationId, value, label }) => ({
      names: locationId.flatMap(namesAt),
      values: value.map(Number),
      labels: Object.fromEntries(label.map(({ key, str, num }) => [text(key), str ? text(str) : Number(num)])),
    })),
  };
}
