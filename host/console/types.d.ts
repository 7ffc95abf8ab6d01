// The parts of the service's answers that the console reads. /openapi.json has them in full.

export type Verdict = "allow" | "ask" | "deny";

export interface Caller {
  tenant: string;
  role: "decide" | "approve" | "admin";
  label: string;
}

export interface Operation {
  intent: { text: string; effects: string[]; paths: [string, string][] };
  ruling: {
    verdict: Verdict;
    reason: string;
    source: { kind: string; pattern?: string; location?: string; path?: string };
  };
}

export interface Call {
  tool: string;
  input: unknown;
}

export interface Sender {
  client: string | null;
  agent: string | null;
  session: string | null;
}

export interface Explained {
  reason: string;
  effects: string[];
  operations: Operation[];
}

export interface Decision extends Explained {
  decision: Verdict;
  origin: string;
  delegable: boolean;
  warnings?: string[];
}

export interface Ask extends Call, Sender, Explained {
  id: string;
  created: string;
  expires: string;
  asker: string;
  cwd: string;
}

export interface Logged extends Call, Sender, Decision {
  id: string;
  time: string;
  policy_version: number;
  site: { cwd: string } | null;
  judge: { enforced: boolean; verdict: Verdict | null; reason: string; model: string | null } | null;
  masked: boolean;
  truncated: boolean;
}

export interface Bucket extends Record<Verdict, number> {
  start: string;
}

export interface Version {
  version: number;
  created: string;
  author: string;
  note: string;
  components: string[];
}

export interface Change extends Call {
  count: number;
  before: Verdict;
  before_hold: string | null;
  after: Verdict;
  after_hold: string | null;
  reason: string;
}

export interface DryRun {
  calls: number;
  same: number;
  loosened: number;
  tightened: number;
  skipped: number;
  causes: Record<string, number>;
  notes: Record<string, number>;
  complete: boolean;
  changes: Change[];
}

/** What a view is given. */
export interface Context {
  caller: Caller;
  /** The query in the address. */
  query: URLSearchParams;
  /** Aborted when the view is left. */
  signal: AbortSignal;
}
