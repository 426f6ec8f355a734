// Certificates made by OpenSSL, files that are replaced at once, and the audit trail.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { output, waitFor } from "./children.js";

/** Returns paths (`certFile`, `keyFile`) and bytes (`cert`, `key`). With no `issuer`, it makes an authority. */
export async function makeCertificate(owner, folder, name, issuer, purpose = "serverAuth") {
  const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const extensions = [
    "basicConstraints=CA:FALSE",
    `extendedKeyUsage=${purpose}`,
    "subjectAltName=DNS:localhost,IP:127.0.0.1",
  ];
  await output(owner, "openssl", [
    ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" "),
    ...["-subj", `/O=Test/CN=${name}`, "-keyout", keyFile, "-out", certFile],
    ...(issuer ? ["-CA", issuer.certFile, "-CAkey", issuer.keyFile] : []),
    ...(issuer ? extensions.flatMap((extension) => ["-addext", extension]) : []),
  ]);
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}

export function replaceFile(path, content) {
  writeFileSync(`${path}.new`, content);
  renameSync(`${path}.new`, path);
}

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

export const auditOf = (server) =>
  [...server.child.errors.matchAll(/^(\S+) audit: (.*)\n/gm)].map(([, time, json]) => ({ time, ...JSON.parse(json) }));

/** Waits for a line that has all these members, among those past the first `skipped`. */
export const audited = (server, members, skipped = 0) =>
  waitFor(`an audit line with ${JSON.stringify(members)}`, () =>
    auditOf(server)
      .slice(skipped)
      .find((line) => Object.entries(members).every(([key, value]) => line[key] === value)),
  );
