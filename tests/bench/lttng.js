// A real LTTng-UST with a session daemon of its own, recording to disk.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Child, makeFolder, onCleanup, output, run, waitFor } from "../support/children.js";
import { compile, direct } from "./tools.js";

export class Lttng {
  name = "LTTng-UST";

  static async start(owner, source = "writer.c", libraries = []) {
    const folder = makeFolder(owner);
    const lttng = Object.assign(new Lttng(), { owner, folder, env: { LTTNG_HOME: folder }, sessions: 0 });
    // Root's daemon always takes the system's folder, whatever LTTNG_HOME says.
    if (process.getuid() === 0 && existsSync("/var/run/lttng/client-lttng-sessiond"))
      throw new Error("a system LTTng session daemon may be running; run the benchmark as another user");
    const daemon = new Child(owner, "lttng-sessiond", ["--no-kernel"], { env: lttng.env });
    lttng.daemon = daemon;
    onCleanup(owner, () => {
      daemon.kill("SIGTERM");
      return daemon.wait();
    });
    await waitFor(
      "lttng-sessiond",
      async () => (await run(owner, "lttng", ["--no-sessiond", "list"], { env: lttng.env })).status === 0,
    );
    const program = await compile(owner, source, ["-DWITH_LTTNG", "-llttng-ust", "-ldl"], libraries);
    lttng.writer = await direct(new Child(owner, program, [], { env: lttng.env }));
    return lttng;
  }

  #command = (line) => output(this.owner, "lttng", ["--no-sessiond", ...line.split(" ")], { env: this.env });

  /** Runs `work` with the event enabled, in 32 MiB of buffers for each processor. */
  async record(work) {
    const trace = join(this.folder, `trace-${++this.sessions}`);
    await this.#command(`create bench --output=${trace}`);
    await this.#command("enable-channel --userspace channel --subbuf-size=4M --num-subbuf=8");
    await this.#command("enable-event --userspace --channel=channel bench:*");
    await this.#command("start");
    const result = await work();
    await this.#command("stop");
    const lost = Number((await this.#command("list bench")).match(/Discarded events: +(\d+)/)[1]);
    await this.#command("destroy");
    return { result, lost, trace };
  }

  async countEvents(trace) {
    const counts = await output(this.owner, "babeltrace2", [
      trace,
      "--component=sink.utils.counter",
      "--params=step=+0",
    ]);
    return Number(counts.match(/(\d+) Event messages/)[1]);
  }
}
