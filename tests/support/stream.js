// Reading a stream of records, over HTTP or over a WebSocket.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import WebSocket from "ws";
import { onCleanup, waitFor, withPatience } from "./children.js";

export const transportOf = (url) => (url.startsWith("https:") ? https : http);

export class RecordStream {
  records = [];
  #partial = "";
  #inspect;

  /** `inspect` sees each record. */
  constructor(inspect) {
    this.#inspect = inspect;
  }

  static async overHttp(owner, url, headers, tls, inspect) {
    const stream = new RecordStream(inspect);
    const request = transportOf(url).get(url, { headers, agent: false, ...tls });
    onCleanup(owner, () => request.destroy());
    const [response] = await withPatience(`the head of ${url}`, once(request, "response"));
    assert.equal(response.statusCode, 200);
    request.on("error", () => {});
    response
      .setEncoding("utf8")
      .on("data", (text) => stream.#take(text))
      .on("error", () => {});
    stream.transport = response;
    stream.close = () => request.destroy();
    stream.closed = new Promise((resolve) => response.on("close", resolve));
    return stream;
  }

  static async overWebSocket(owner, url, headers, protocols = [], tls = {}, inspect = undefined) {
    const stream = new RecordStream(inspect);
    const socket = new WebSocket(url.replace("http", "ws"), protocols, { headers, ...tls });
    onCleanup(owner, () => socket.terminate());
    socket.on("message", (message, isBinary) => {
      assert.ok(!isBinary && message.at(-1) === 10, "a message is text, and holds whole lines");
      stream.#take(message.toString());
    });
    stream.transport = socket;
    stream.close = () => socket.terminate();
    stream.closed = new Promise((resolve) => socket.on("close", resolve));
    await withPatience(`the handshake of ${url}`, once(socket, "open"));
    socket.on("error", () => {});
    return stream;
  }

  #take(text) {
    const lines = (this.#partial + text).split("\n");
    this.#partial = lines.pop();
    for (const line of lines) {
      const record = JSON.parse(line);
      this.#inspect?.(record);
      this.records.push(record);
    }
  }

  /** Waits for a record that passes the test, and returns it. */
  find(test) {
    return waitFor(`a record for which ${test}`, () => this.records.find(test));
  }

  /** Waits until the server closes the stream, and returns every record. */
  async all() {
    await withPatience("the stream to close", this.closed);
    return this.records;
  }
}

export const eventsOf = (records, name) =>
  records.filter((record) => record.type === "event" && (name === undefined || record.event === name));

export const totalOf = (records, type) =>
  records.reduce((sum, record) => sum + (record.type === type ? record.count : 0), 0);
