// Requests to the public API. Paths are relative, so the page works under a proxy's prefix.
import { type Parameters, queryText } from "../base/place";
import { Store } from "../base/store";

export interface Call {
  method?: "POST" | "PATCH" | "DELETE";
  path: string;
  query?: Parameters;
  /** JSON, or a file to upload. */
  body?: object;
}

/** A template for paths, whose values stay one part each. */
export const path = (text: TemplateStringsArray, ...parts: string[]): string =>
  String.raw(text, ...parts.map(encodeURIComponent));

export const urlOf = (call: Call): string => new URL(call.path + queryText(call.query ?? {}), location.href).href;

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 if the server did not answer. */
    readonly status: number,
    /** Of the fault in a filter, from 1. */
    readonly column?: number,
  ) {
    super(message);
  }
}

export const connection = new Store<"connecting" | "connected" | "disconnected" | "signed-out">("connecting");

function unreachable(): ApiError {
  connection.set("disconnected");
  return new ApiError("The server does not answer.", 0);
}

async function refusal(response: Response): Promise<ApiError> {
  const problem = (await response.json().catch(() => null)) as { detail?: string; column?: number } | null;
  // Ringside always gives a cause, so this one is a proxy's.
  if (!problem?.detail && response.status >= 502) return unreachable();
  connection.set(response.status === 401 ? "signed-out" : "connected");
  return new ApiError(problem?.detail ?? `The server answered ${response.status}.`, response.status, problem?.column);
}

/** The reply's text. It throws an ApiError, unless `signal` ended it. */
export async function requestText(call: Call, signal?: AbortSignal): Promise<string> {
  const body = call.body instanceof File ? call.body : call.body && JSON.stringify(call.body);
  try {
    const response = await fetch(urlOf(call), { method: call.method, body, signal });
    if (!response.ok) throw await refusal(response);
    const text = await response.text();
    connection.set("connected");
    return text;
  } catch (error) {
    throw error instanceof ApiError || signal?.aborted ? error : unreachable();
  }
}

export async function request<T>(call: Call, signal?: AbortSignal): Promise<T> {
  return JSON.parse((await requestText(call, signal)) || "null") as T;
}

export const asApiError = (error: unknown): ApiError =>
  error instanceof ApiError ? error : new ApiError(error instanceof Error ? error.message : String(error), -1);

/** Trades the token for a cookie. */
export const signIn = (token: string): Promise<null> => request({ method: "POST", path: "v1/login", body: { token } });
