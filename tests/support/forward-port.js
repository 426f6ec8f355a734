// Runs in a container's network namespace, and joins the connections of a listener from outside to a port in there.
import { connect } from "node:net";

// Not 127.0.0.1: a server that listens only there is out of an engine's reach too.
const target = { host: "127.0.0.2", port: Number(process.argv[2]) };

process.on("message", (_, listener) => {
  listener.on("connection", (outer) => {
    const inner = connect(target);
    outer.on("error", () => inner.destroy()).pipe(inner);
    inner.on("error", () => outer.destroy()).pipe(outer);
  });
  console.log("forwarding");
});
process.on("disconnect", () => process.exit());
process.send("ready");
