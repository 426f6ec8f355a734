// One program's spans in every shape that an export must cope with, real losses included.
import assert from "node:assert/strict";
import { Actor } from "./actor.js";
import { waitFor } from "./children.js";

export const ACTIVITY = "4bf92f3577b34da6a3ce929d0e0e4736";
export const REMOTE_PARENT = "00f067aa0ba902b7";

/** Runs `work` while the actor's buffer is full, so that all it writes is lost. */
export async function whileLosing(server, actor, session, work) {
  await server.child.pause();
  await actor.do("emit", 9, 40_000);
  await work();
  server.child.kill("SIGCONT");
  await server.get(session);
}

/** Returns the stopped session's path and records. Each span's `title` says what became of it. */
export async function tellSpanStory(server) {
  const actor = await Actor.start(server, { program: "span-actor", name: "story", env: { RINGSIDE_BUFFER: "256K" } });
  const session = await server.session({ rundown: "none" });
  await actor.do("name", 'main "thread"');
  const play = async (script) => {
    for (const step of script.split(", ")) await actor.do(...step.split(" "));
  };
  await play("begin 0 outer, begin 1 inner, mixed within, end-span 1, begin 1 second, end-span 1, end-span 0");
  await play("begin 0 crossed, begin 1 crossing, end-span 0, end-span 1");
  await play(`activity 00-${ACTIVITY}-${REMOTE_PARENT}-01, begin 0 request, begin 1 handed, hand-over 1`);
  await play("begin 1 back, end-span 1, end-span 0, activity");

  await play("begin 0 around, begin 1 endless");
  await whileLosing(server, actor, session, () => play("end-span 1, begin 2 beginless"));
  await play("end-span 2, end-span 0, begin 0 hung, begin 1 stuck, count 7, set -2.5");
  await waitFor("both readings", async () => {
    const records = await (await server.stream(`${session}/events?follow=false&filter=value==7||value==-2.5`)).all();
    return records.filter((record) => record.role).length >= 2;
  });
  const records = await server.finish(session);
  const titles = records.map((record) => `${record.span?.phase} ${record.fields?.title}`);
  assert.ok(!titles.includes("end endless") && !titles.includes("begin beginless"), "those two were really lost");
  return { actor, session, records };
}

/** Nanoseconds since 1970, from RFC 3339 with nine digits. */
export const nanoseconds = (time) =>
  BigInt(Date.parse(`${time.slice(0, 19)}Z`)) * 1_000_000n + BigInt(time.slice(20, 29));
