// Stands in for Pyroscope's /ingest. It refuses what Pyroscope's source does at its default limits, and what Parca's does.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { closeOnCleanup, onCleanup } from "./children.js";
import { readPprof } from "./profiles.js";

function parseSeries(name) {
  const [, service, pairs] = name.match(/^([\w./-]+)\{([^}]*)\}$/) ?? assert.fail(`invalid series: ${name}`);
  const labels = { service_name: service };
  for (const pair of pairs.split(",")) {
    const [, key, value] = pair.match(/^([A-Za-z_][\w.]*)=(.{0,2048})$/) ?? assert.fail(`invalid label: ${pair}`);
    labels[key] = value;
  }
  assert.ok(Object.keys(labels).length <= 30 - 3, "too many labels");
  return labels;
}

/** Throws if either store would refuse the profile. */
export function checkProfile(profile) {
  assert.ok(profile.size <= 4 << 20, "the profile is too large");
  assert.ok(profile.sample.length <= 16000, "the profile has too many samples");
  assert.equal(profile.text(0), "");
  for (const list of [profile.mapping, profile.location, profile.function])
    assert.ok(
      list.every(({ id }, index) => Number(id) === index + 1),
      "ids are not sequential",
    );
  assert.ok(profile.location.every(({ mappingId }) => mappingId <= profile.mapping.length));
  assert.ok(profile.types.length > 0 && profile.types.every((type) => /^\w+\/\w+$/.test(type)));
  for (const { names, values, labels } of profile.stacks) {
    assert.equal(values.length, profile.types.length);
    assert.ok(names.length > 0 && names.every(Boolean) && Object.keys(labels).every(Boolean));
  }
  const age = Date.now() - Number(profile.timeNanos) / 1e6;
  assert.ok(age > -10 * 60e3 && age < 60 * 60e3, "the profile is outside the ingestion window");
}

function ingest(request, body) {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const query = Object.fromEntries(searchParams);
  assert.equal(`${request.method} ${pathname} ${query.format}`, "POST /ingest pprof");
  assert.ok(/^\d{10}$/.test(query.from) && /^\d{10}$/.test(query.until) && query.from <= query.until);
  assert.equal(request.headers["content-encoding"], undefined);
  const profile = readPprof(body);
  checkProfile(profile);
  return { labels: parseSeries(query.name), query, headers: request.headers, profile };
}

/** `received` has what it took. It answers with the next of `statuses`, while there are any, and else with `status`. */
export async function startPyroscope(owner) {
  const store = { received: [], refusals: [], statuses: [], status: 200, hangsUp: false };
  const server = createServer(async (request, response) => {
    const body = await request.toArray().then(Buffer.concat, () => null);
    if (!body || store.hangsUp) return request.socket.destroy();
    response.statusCode = store.statuses.shift() ?? store.status;
    try {
      if (response.statusCode === 200) store.received.push(ingest(request, body));
    } catch (error) {
      store.refusals.push(error.message);
      response.statusCode = 422;
    }
    response.end(response.statusCode === 401 ? `bad credentials: ${request.headers.authorization}` : "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(owner, () => assert.deepEqual(store.refusals, []));
  closeOnCleanup(owner, server);
  return Object.assign(store, { url: `http://127.0.0.1:${server.address().port}` });
}
