// What the API says of generated code.
import type { Integer } from "./processes";

export interface Doubts {
  uncertain?: boolean;
  before_horizon?: boolean;
}

export interface Heap {
  name: string;
  base: string;
  size: Integer;
  used_bytes: Integer;
  unnamed_bytes: Integer;
  ranges: number;
}

export interface CodeSymbol {
  start: string;
  size: Integer;
  name: string;
  kind: string;
  heap: string;
  precompiled?: boolean;
  tier?: string;
}

export interface SymbolPage extends Doubts {
  symbols: CodeSymbol[];
  next: string | null;
}

export interface ResolvedSymbol extends Omit<CodeSymbol, "name" | "heap">, Doubts {
  name: string | null;
  heap: string | null;
  offset: Integer;
  module?: string;
  file?: string;
  line?: number;
  loaded_at?: string;
  unloaded_at?: string | null;
}

export interface Resolved extends Doubts {
  symbols: (ResolvedSymbol | null)[];
}
