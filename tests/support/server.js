// A real server with its own folder, socket and port, and a client that holds each reply against /openapi.json.
import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { Child, makeFolder, onCleanup, RINGSIDE, waitFor, withPatience } from "./children.js";
import { ApiDocument } from "./openapi.js";
import { RecordStream, transportOf } from "./stream.js";

export const TOKEN = "test-token";

/** Variables that lead every command and agent to one folder's server. */
export function isolatedEnvironment(folder) {
  return {
    XDG_RUNTIME_DIR: folder,
    XDG_STATE_HOME: folder,
    RINGSIDE_SOCKET: join(folder, "agent.sock"),
    RINGSIDE_TOKEN: TOKEN,
    // On a loaded machine the default of 50 ms would make processes join late by chance.
    RINGSIDE_CONNECT_TIMEOUT: "60s",
  };
}

/** Benchmarks use this client too, and should not time the checking. */
const IS_TEST = process.argv[1]?.endsWith(".test.js");
let apiDocument;

/** From a server of its own, since that of a test may count requests, or refuse this one. */
async function fetchApiDocument() {
  let cleanUp;
  const server = await Server.start({ after: (steps) => (cleanUp = steps) }, { isChecked: false });
  return new ApiDocument(await server.get("/openapi.json").finally(cleanUp));
}

export class Server {
  headers = { authorization: `Bearer ${TOKEN}` };
  /** How its replies have differed from /openapi.json. Any of these fails the test at its end. */
  disagreements = [];

  /**
   * Unless the test kills it, it must still be alive at the end, and exit cleanly on SIGTERM.
   * `tls` has the client's options for https.
   */
  static async start(
    owner,
    {
      folder = makeFolder(owner),
      args = [],
      env = {},
      launcher = [],
      program = RINGSIDE,
      tls,
      isChecked = IS_TEST,
      ...options
    } = {},
  ) {
    const server = Object.assign(new Server(), { owner, folder, tls, env: { ...isolatedEnvironment(folder), ...env } });
    if (isChecked) {
      apiDocument ??= fetchApiDocument();
      server.api = await apiDocument;
      onCleanup(owner, () => assert.deepEqual(server.disagreements, [], "replies differ from /openapi.json"));
    }
    const [command, ...rest] = [...launcher, program, "serve", "--listen", "127.0.0.1:0", ...args];
    server.child = new Child(owner, command, rest, { env: server.env, ...options });
    onCleanup(owner, () => server.killed || server.stop());
    server.url = (await server.child.readLine()).match(/https?:\/\/\S+/)[0];
    server.env.RINGSIDE_URL = server.url;
    return server;
  }

  async stop() {
    this.child.kill("SIGCONT");
    this.child.kill("SIGTERM");
    const { status, signal, errors } = await this.child.wait();
    assert.equal(status, 0, `the server ended with ${signal ?? status}: ${errors}`);
  }

  async kill() {
    this.killed = true;
    this.child.kill("SIGKILL");
    await this.child.wait();
  }

  #note(disagreement) {
    if (disagreement && this.disagreements.length < 5) this.disagreements.push(disagreement);
  }

  #checkRecord = (record) => this.#note(this.api?.checkRecord(record));

  /** Returns {status, headers, bytes, text, json}. A body that is no string or Buffer is sent as JSON. */
  async request(method, path, body, headers = this.headers) {
    const answer = new Promise((resolve, reject) => {
      const request = transportOf(this.url).request(
        this.url + path,
        { method, headers, agent: false, ...this.tls },
        async (response) => {
          const parts = await response.toArray().catch(reject);
          if (!parts) return;
          const bytes = Buffer.concat(parts);
          const text = bytes.toString();
          const isJson = /^application\/(problem\+)?json/.test(response.headers["content-type"]) && text !== "";
          resolve({
            status: response.statusCode,
            headers: response.headers,
            bytes,
            text,
            json: isJson && JSON.parse(text),
          });
        },
      );
      request.on("error", reject).end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
    });
    const reply = await withPatience(`${method} ${path}`, answer);
    this.#note(this.api?.checkReply(method, path, reply));
    return reply;
  }

  /** Returns the response once its headers have come, with its body unread. */
  async stalledDownload(path) {
    const options = { headers: this.headers, agent: false, ...this.tls };
    const request = transportOf(this.url)
      .get(this.url + path, options)
      .on("error", () => {});
    onCleanup(this.owner, () => request.destroy());
    const [response] = await withPatience(`the headers of ${path}`, once(request, "response"));
    return response.on("error", () => {});
  }

  /** For requests that must succeed: the reply's JSON, else its text. */
  async expect(method, path, body) {
    const reply = await this.request(method, path, body);
    assert.ok(reply.status < 300, `${method} ${path}: ${reply.status} ${reply.text}`);
    return reply.json || reply.text;
  }

  get = (path) => this.expect("GET", path);
  post = (path, body) => this.expect("POST", path, body);
  stream = async (path) => {
    const stream = await RecordStream.overHttp(this.owner, this.url + path, this.headers, this.tls, this.#checkRecord);
    this.#note(this.api?.checkReply("GET", path, { status: 200, headers: stream.transport.headers }));
    return stream;
  };
  webSocket = (path, protocols) =>
    RecordStream.overWebSocket(this.owner, this.url + path, this.headers, protocols, this.tls, this.#checkRecord);

  /** Starts a program whose agent will connect to this server. */
  spawn(command, args, { env, ...options } = {}) {
    return new Child(this.owner, command, args, { env: { ...this.env, ...env }, ...options });
  }

  /** Waits until the process with that id, pid or name is known and passes the test. */
  process(key, test = () => true) {
    return waitFor(`process ${key} for which ${test}`, async () => {
      const { status, json } = await this.request("GET", `/v1/processes/${encodeURIComponent(key)}`);
      return status === 200 && test(json) && json;
    });
  }

  exited = (key) => this.process(key, (process) => process.state === "exited");

  /** Returns the new session's path. */
  async session(spec = {}) {
    return `/v1/sessions/${(await this.post("/v1/sessions", spec)).id}`;
  }

  /** Stops the session, and returns all its records. */
  async finish(session) {
    await this.post(`${session}/stop`);
    return (await this.stream(`${session}/events`)).all();
  }

  /** Every page of a process's generated code. */
  async symbols(key, query = "") {
    let symbols = [];
    for (let after = ""; after !== null; ) {
      const page = await this.get(`/v1/processes/${key}/symbols?after=${after}&${query}`);
      assert.equal(page.uncertain, false);
      symbols = symbols.concat(page.symbols);
      after = page.next;
    }
    return symbols;
  }

  /** Addresses are numbers, BigInts or "0x…"; `times` are RFC 3339. */
  async resolve(key, addresses, times) {
    return (await this.post(`/v1/processes/${key}/symbols/resolve`, { addresses: addresses.map(hex), times })).symbols;
  }
}

export const hex = (address) => `0x${BigInt(address).toString(16)}`;

/** RFC 3339 from nanoseconds since 1970. */
export function timeText(nanoseconds) {
  const digits = BigInt(nanoseconds).toString();
  return `${new Date(Number(digits.slice(0, -6))).toISOString().slice(0, 20)}${digits.slice(-9)}Z`;
}
