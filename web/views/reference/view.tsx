// The API reference, drawn from /openapi.json.
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Call } from "../../api/client";
import { curlCommand } from "../../api/curl";
import { useResource } from "../../api/polling";
import { link, setParameters, usePlace } from "../../base/place";
import { matcherFor } from "../../base/search";
import { CopyCurl } from "../../parts/action";
import { Search } from "../../parts/fields";
import { Badge, Empty, Loaded } from "../../parts/states";
import { Field, Fields, Prose, type Schema, type Schemas, typeText } from "./schema";

interface Content {
  description: string;
  content?: Record<string, { schema: Schema }>;
}

interface Operation {
  operationId: string;
  summary: string;
  parameters: { name: string; description: string; schema: Schema }[];
  requestBody?: Content;
  responses: Record<string, Content>;
}

interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Schemas };
}

interface Route extends Operation {
  method: string;
  path: string;
}

const routesOf = ({ paths }: Document): Route[] =>
  Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
  );

const topicOf = (route: Route): string => /^\/v1\/(?!server|login)(\w+)/.exec(route.path)?.[1] ?? "server";

function exampleOf({ method, path, requestBody }: Route): Call {
  const takesJson = requestBody?.content?.["application/json"] !== undefined;
  return {
    method: method === "GET" ? undefined : (method as Call["method"]),
    path: path.slice(1).replace(/\{(\w+)\}/g, (_, name: string) => name.toUpperCase()),
    body: requestBody && (takesJson ? {} : new File([], "FILE")),
  };
}

function Body({ title, body, all }: { title: string; body: Content; all: Schemas }): VNode {
  const [media, { schema } = { schema: {} }] = Object.entries(body.content ?? {})[0] ?? [];
  return (
    <>
      <h3>{title}</h3>
      <p class="muted">
        <Prose text={body.description} /> {media && <code>{media}</code>}{" "}
        {schema.$ref && <span class="type">{typeText(schema, all)}</span>}
      </p>
      <Fields schema={schema} all={all} />
    </>
  );
}

function RouteDetails({ route, all }: { route: Route; all: Schemas }): VNode {
  const details = useRef<HTMLDivElement>(null);
  useEffect(() => void details.current?.parentElement?.scrollIntoView({ block: "nearest" }), []);
  return (
    <div class="route-details" ref={details}>
      <p class="command">
        <code>{curlCommand(exampleOf(route))}</code>
        <CopyCurl call={exampleOf(route)} of={`${route.method} ${route.path}`} />
      </p>
      {route.parameters.length > 0 && <h3>Parameters</h3>}
      <ul class="schema">
        {route.parameters.map(({ name, description, schema }) => (
          <Field key={name} name={name} schema={{ ...schema, description }} all={all} />
        ))}
      </ul>
      {route.requestBody && <Body title="Body" body={route.requestBody} all={all} />}
      {Object.entries(route.responses).map(([status, body]) => (
        <Body key={status} title={status === "default" ? "Errors" : `Reply ${status}`} body={body} all={all} />
      ))}
    </div>
  );
}

function Topics({ document }: { document: Document }): VNode {
  const { search = "", route: open } = usePlace().parameters;
  const matcher = matcherFor(search);
  const routes = routesOf(document).filter(({ method, path, summary }) => matcher.test(`${method} ${path} ${summary}`));
  if (routes.length === 0) return <Empty title="No route matches" />;
  const routeItem = (route: Route): VNode => (
    <li key={route.operationId}>
      <a
        class="route"
        href={link("api", { search, route: route.operationId === open ? undefined : route.operationId })}
        aria-expanded={route.operationId === open}
      >
        <Badge tone={route.method.toLowerCase()}>{route.method}</Badge>
        <strong class="mono">{route.path}</strong>
        <span class="muted">
          <Prose text={route.summary} />
        </span>
      </a>
      {route.operationId === open && <RouteDetails route={route} all={document.components.schemas} />}
    </li>
  );
  return (
    <>
      {[...new Set(routes.map(topicOf))].map((topic) => (
        <section key={topic} class="panel topic">
          <h2>{topic}</h2>
          <ul>{routes.filter((route) => topicOf(route) === topic).map(routeItem)}</ul>
        </section>
      ))}
    </>
  );
}

export function ReferenceView(): VNode {
  const { search = "" } = usePlace().parameters;
  const document = useResource<Document>({ path: "openapi.json" });
  return (
    <>
      <div class="toolbar">
        <Search
          label="Find a route"
          value={search}
          onChange={(search) => setParameters({ search }, { replace: true })}
        />
        <a href="openapi.json">openapi.json</a>
      </div>
      <Loaded of={document}>{(document) => <Topics document={document} />}</Loaded>
    </>
  );
}
