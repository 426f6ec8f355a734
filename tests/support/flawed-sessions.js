// Sessions that lack records, by the name of the note that an export must have for each.
import { Actor } from "./actor.js";
import { download, upload } from "./recordings.js";

const [BLOCK, BLOCK_OF_RECORDS] = [Buffer.from("b5524201", "hex"), Buffer.from("b55242010300", "hex")];

export async function flawedSessions(server) {
  const actor = await Actor.start(server);
  const whole = await server.session({ rundown: "none" });
  const sampled = await server.session({ rundown: "none", providers: [{ name: "Test-Events", sample: 0.5 }] });
  await actor.do("emit", 1, 200);
  for (const session of [whole, sampled]) await server.post(`${session}/stop`);
  const file = await download(server, whole);
  const recordsEnd = file.indexOf(BLOCK, file.indexOf(BLOCK_OF_RECORDS) + 1);
  const damaged = Buffer.from(file);
  damaged[recordsEnd - 1] ^= 1;
  return {
    left_out: sampled,
    damage: await upload(server, damaged),
    cut_short: await upload(server, file.subarray(0, recordsEnd)),
  };
}
