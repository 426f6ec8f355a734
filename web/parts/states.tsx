// What stands where data is not: loading, empty, failed or in doubt.
import type { ComponentChildren, VNode } from "preact";
import type { ApiError } from "../api/client";
import type { Resource } from "../api/polling";

export function Loading({ children = "Loading…" }: { children?: ComponentChildren }): VNode {
  return (
    <p class="loading" role="status">
      {children}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ error }: { error?: ApiError }): VNode | null {
  if (!error) return null;
  return (
    <p class="failure" role="alert">
      {error.message}
    </p>
  );
}

/** For what is polled. That the server is away is said once, at the top of the page. */
export function Refusal({ error }: { error?: ApiError }): VNode | null {
  return error?.status === 0 ? null : <Failure error={error} />;
}

/** Why an answer may not be whole. */
export function Caution({ children }: { children: ComponentChildren }): VNode {
  return <p class="caution">{children}</p>;
}

export function Loaded<T>({ of, children }: { of: Resource<T>; children: (data: T) => VNode }): VNode {
  if (of.error && of.error.status !== 0) return <Failure error={of.error} />;
  return of.data === undefined ? <Loading /> : children(of.data);
}

export function Badge({ tone, children }: { tone: string; children?: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children ?? tone}</span>;
}
