// Builds .NET programs with the SDK on PATH, by its compiler alone, which needs no project and no network.
import { readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { makeFolder, output, SANITIZER } from "./children.js";
import { program } from "./runtimes.js";

export const DOTNET_ENVIRONMENT = {
  // The runtime then needs no ICU.
  DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1",
  // A sanitized adapter needs the sanitizer's library in front, in a host that has its own signal stacks.
  ...(SANITIZER && { LD_PRELOAD: SANITIZER, ASAN_OPTIONS: "detect_leaks=0:use_sigaltstack=0" }),
};

/** Returns the path of the assembly. */
export async function compileCSharp(owner, name, source = program(name)) {
  const dotnet = (...args) => output(owner, "dotnet", args, { env: DOTNET_ENVIRONMENT });
  const newest = async (option, pattern) => [...(await dotnet(option)).matchAll(pattern)].at(-1).slice(1);
  const [sdk, sdks] = await newest("--list-sdks", /^(\S+) \[(.*)\]$/gm);
  const [version] = await newest("--list-runtimes", /^Microsoft\.NETCore\.App (\S+)/gm);
  const framework = join(dirname(sdks), "shared/Microsoft.NETCore.App", version);
  const references = readdirSync(framework).filter((file) => /^System\..*dll$/.test(file));

  const stem = join(makeFolder(owner), basename(name, ".cs"));
  await dotnet(
    join(sdks, sdk, "Roslyn/bincore/csc.dll"),
    ...["-nologo", "-optimize", `-out:${stem}.dll`, source],
    ...references.map((file) => `-reference:${join(framework, file)}`),
  );
  const runtimeOptions = { framework: { name: "Microsoft.NETCore.App", version } };
  writeFileSync(`${stem}.runtimeconfig.json`, JSON.stringify({ runtimeOptions }));
  return `${stem}.dll`;
}
