// A profile in the API's `json` format.

export interface ProfileFrame {
  name: string | null;
  module?: string | null;
  file?: string | null;
  line?: number | null;
  /** Null in no known code. */
  kind: string | null;
  tier?: string | null;
  inlined?: boolean;
}

export interface ProfileStack {
  /** Indexes of the profile's frames, root first. */
  frames: number[];
  tid?: number;
  samples: number;
  weight_ns: number;
  truncated: boolean;
}

export interface Profile {
  mode: string;
  sampler: string | null;
  frequency: number;
  samples: number;
  lost: number;
  truncated_samples: number;
  uncertain_samples: number;
  resolved_share: number;
  unresolved: { module: string | null; start: string; samples: number }[];
  warnings: string[];
  frames: ProfileFrame[];
  threads: { tid: number; name: string | null }[];
  stacks: ProfileStack[];
}
