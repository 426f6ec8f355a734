// Directs tests/programs/service.c, and asks the questions that its tests share.
import { join } from "node:path";
import { Actor } from "./actor.js";
import { BUILD } from "./children.js";

export async function startService(server, name = "service") {
  const env = { ...server.env, RINGSIDE_NAME: name };
  const service = new Actor(server.owner, join(BUILD, "tests/service"), [], { env, cwd: server.folder });
  await service.readLine();
  return service;
}

export const withQuery = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;

/** The records that a session has now. */
export async function read(server, session, parameters = {}) {
  const text = await server.get(withQuery(`${session}/events`, { follow: false, ...parameters }));
  return text.trim().split("\n").map(JSON.parse);
}
