// A real JDK Flight Recorder, recording one event type to disk.
import { join } from "node:path";
import { Child, makeFolder, output, SOURCE } from "../support/children.js";
import { direct } from "./tools.js";

/** Large buffers, stamps from the processor's counter, and the collector with the cheapest barriers. */
const tuning = (folder) => [
  `-XX:FlightRecorderOptions:repository=${folder},globalbuffersize=4M,numglobalbuffers=16,threadbuffersize=1M,maxchunksize=1G`,
  "-XX:+UnlockExperimentalVMOptions",
  "-XX:+UseFastUnorderedTimeStamps",
  "-XX:+UseSerialGC",
];

export async function startJfr(owner) {
  const folder = makeFolder(owner);
  await output(owner, "javac", ["-d", folder, join(SOURCE, "tests/bench/JfrWriter.java")]);
  const writer = await direct(new Child(owner, "java", [...tuning(folder), "-cp", folder, "JfrWriter"]));
  const record = async (work) => {
    const trace = join(folder, "trace.jfr");
    await writer("begin", trace);
    const result = await work();
    await writer("end");
    // JFR says how many bytes it lost, not how many events, so they are counted.
    const summary = await output(owner, "jfr", ["summary", trace]);
    return { result, events: Number(summary.match(/bench\.Pair +(\d+)/)[1]), lost: 0, trace };
  };
  return { name: "JFR", writer, record };
}
