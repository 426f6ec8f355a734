// An installed copy of the build, and the flags that pkg-config gives for it.
import { join } from "node:path";
import { after, before } from "node:test";
import { BUILD, makeFolder, output } from "./children.js";

export const STRICT = ["-O2", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"];
export const COMPILERS = [
  ["gcc", "-std=c11"],
  ["clang", "-std=c11"],
  ["g++", "-xc++", "-std=c++17"],
  ["clang++", "-xc++", "-std=c++17"],
];

/** Installs before the file's first test. `flags(t)` are for compiling; with "shared" or "static", for linking too. */
export function installOnce() {
  const cleanups = [];
  const everyTest = { after: (step) => cleanups.push(step) };
  const installation = {
    async flags(t, linkage) {
      const env = { PKG_CONFIG_PATH: join(this.libdir, "pkgconfig") };
      const options = ["--cflags", ...(linkage ? ["--libs"] : []), ...(linkage === "static" ? ["--static"] : [])];
      const flags = await output(t, "pkg-config", ["--define-prefix", ...options, "ringside"], { env });
      return [...flags.trim().split(/ +/), ...(linkage === "shared" ? [`-Wl,-rpath,${this.libdir}`] : [])];
    },
  };
  before(async () => {
    installation.root = makeFolder(everyTest);
    installation.libdir = join(installation.root, "usr/local/lib");
    await output(everyTest, "make", ["-C", BUILD, "install", `DESTDIR=${installation.root}`]);
  });
  after(() => Promise.all(cleanups.map((step) => step())));
  return installation;
}
