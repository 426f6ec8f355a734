// Holds replies against /openapi.json. Ajv does the validating; this finds the schema that applies.
import Ajv from "ajv/dist/2020.js";

const DATE_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
const PROBLEM = "application/problem+json";
const NDJSON = "application/x-ndjson";

/** What a request gets that matches no operation. */
const NO_OPERATION = { content: { [PROBLEM]: { schema: { $ref: "#/components/schemas/Problem" } } } };
const PAGES = ["/", "/app.js", "/style.css"];

/** The document leaves its objects open, since clients must expect new members. But today's must all be in it. */
const closed = (schemas) =>
  JSON.parse(JSON.stringify(schemas), (key, value) =>
    value?.properties && key !== "properties" ? { additionalProperties: false, ...value } : value,
  );

export class ApiDocument {
  /** The ids of the operations that have given a success which passed. */
  proven = new Set();
  #ajv;
  #validators = new Map();

  constructor(document) {
    this.operations = Object.entries(document.paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({
        ...operation,
        method: method.toUpperCase(),
        pattern: new RegExp(`^${path.replaceAll(".", "\\.").replace(/{\w+}/g, "[^/]+")}$`),
      })),
    );
    // Every test file pays for this, so schemas are compiled plainly, and only when they are needed.
    const quickly = { meta: false, validateSchema: false, inlineRefs: false, code: { optimize: false } };
    this.#ajv = new Ajv({ strict: false, formats: { "date-time": DATE_TIME }, ...quickly });
    this.#ajv.addSchema({ components: { schemas: closed(document.components.schemas) } }, "api");
  }

  /** Returns what is wrong with the value, if anything is. */
  #misfit({ $ref }, value) {
    if (!$ref) return undefined;
    if (!this.#validators.has($ref)) this.#validators.set($ref, this.#ajv.getSchema(`api${$ref}`));
    const validate = this.#validators.get($ref);
    if (validate(value)) return undefined;
    const errors = validate.errors.map((e) => `${e.instancePath} ${e.message} ${e.params.additionalProperty ?? ""}`);
    return `${errors.map((error) => error.trim()).join("; ")}\n  in ${JSON.stringify(value).slice(0, 600)}`;
  }

  #operationOf(method, url) {
    const path = url.split("?")[0];
    return this.operations.find((it) => it.method === (method === "HEAD" ? "GET" : method) && it.pattern.test(path));
  }

  /** A line of a stream. Returns the disagreement, if there is one. */
  checkRecord(record) {
    const misfit = this.#misfit({ $ref: "#/components/schemas/Record" }, record);
    return misfit && `a record: ${misfit}`;
  }

  /** `reply` has `status` and `headers`, and `text` unless it is still arriving. Returns the disagreement, if any. */
  checkReply(method, url, reply) {
    const operation = this.#operationOf(method, url);
    const isOutsideApi = method === "OPTIONS" || PAGES.includes(url.split("?")[0]);
    if (isOutsideApi && reply.status < 400) return undefined;
    const responses = operation?.responses ?? { default: NO_OPERATION };
    const misfit = this.#misfitOfReply(responses[reply.status] ?? (reply.status >= 400 && responses.default), {
      ...reply,
      text: method === "HEAD" ? undefined : reply.text,
    });
    if (misfit) return `${operation?.operationId ?? `${method} ${url}`} ${reply.status}: ${misfit}`;
    if (reply.status < 300) this.proven.add(operation.operationId);
    return undefined;
  }

  #misfitOfReply(response, { status, headers, text }) {
    if (!response) return "the status is not documented";
    if (!response.content) return text ? "it should have no body" : undefined;
    const media = headers["content-type"]?.split(";")[0];
    const [, content] = Object.entries(response.content).find(([name]) => name.split(";")[0] === media) ?? [];
    if (!content) return `${media} is not documented`;
    if (text === undefined || !content.schema.$ref) return undefined;
    if (media === PROBLEM && JSON.parse(text).status !== status) return "the problem states another status";
    for (const line of media === NDJSON ? text.split("\n").slice(0, -1) : [text]) {
      const misfit = this.#misfit(content.schema, JSON.parse(line));
      if (misfit) return misfit;
    }
    return undefined;
  }
}
