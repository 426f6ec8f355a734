// A call as a shell command. The token never stands in it.
import { type Call, urlOf } from "./client";

const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCommand(call: Call, { download = false } = {}): string {
  const words = ["curl", download ? "-sSfOJ" : "-sS", '-u ":$(ringside token)"'];
  if (call.method && !(call.method === "POST" && call.body)) words.push("-X", call.method);
  words.push(quote(urlOf(call)));
  if (call.body instanceof File) words.push("--data-binary", quote(`@${call.body.name}`));
  else if (call.body) words.push("-d", quote(JSON.stringify(call.body)));
  return words.join(" ");
}
