// The data in the page, as the `outcome` and `report` crates write it.

type Verdict = "holds" | "violated" | "unknown" | "unsupported" | "error";
type Point = [number, number];
type Place = { file: string; line: number };
type Change = { name: string; value: string };
type Action = {
  actor: string;
  from: string | null;
  to: string | null;
  text: string;
  place: Place | null;
  edge?: number;
  address?: number;
};
type Step = {
  delay: string | null;
  time: string | null;
  actions: Action[];
  changes: Change[];
  stopped?: number[];
  stack?: { bytes: number; calls: string[] };
};
type TreeNode = { path: string; kind: string; parent: number | null };
type Lane = {
  name: string;
  spans: { from: number; to: number; kind: string; text: string }[];
  marks: { at: number; kind: string }[];
};
type Trace = {
  initial: Change[];
  steps: Step[];
  loop_start: number | null;
  ending: string | null;
  alternative?: { shared_steps: number; steps: Step[] };
  tree?: TreeNode[];
  clocks?: string[];
  lanes?: Lane[];
};
type Measurement = { name: string; value: number | null; text: string; limit?: number };
type Finding = { id: string; text: string; place?: Place; waived?: string };
type Literal = { feature: string; selected: boolean };
type Products = {
  checked: string;
  violating: string;
  when: string;
  upper_bound: boolean;
  lower_bound: boolean;
  combinations: Literal[][];
  smallest: string[];
  features: { name: string; parent: number | null; group: string }[];
};
type Curve = {
  title: string;
  x: string;
  y: string;
  series: { name: string; points: Point[] }[];
  marks: [string, number][];
};
type Risk = { variable: string; trials: number; hazards: number; soonest: number | null; reaches: string[] };
type Campaign = { ranking: Risk[]; curves: Curve[]; trial: Curve[] };
type Outcome = {
  property: string;
  verdict: Verdict;
  reason: string | null;
  values: Measurement[];
  states: number;
  seconds: number;
  trace: Trace | null;
  assumptions: string[];
  notes: string[];
  findings?: Finding[];
  place?: Place;
  products?: Products;
  campaign?: Campaign;
  project?: { check: string; name?: string; requirements?: string[]; waived?: string };
};
type Check = { name?: string; file: string; command: string; reused?: boolean };
type Table = { title: string; columns: string[]; rows: string[][] };
type Difference = { check?: string; property: string; effect: string; text: string };
type Results = {
  version: string;
  inputs: { path: string; hash: string }[];
  checks: Check[];
  results: Outcome[];
  tables?: Table[];
  changes?: Difference[];
};
type DrawnLocation = {
  name: string;
  position: Point | null;
  invariant: string;
  initial: boolean;
  urgent: boolean;
  committed: boolean;
};
type DrawnEdge = {
  number: number;
  from: number;
  to: number;
  guard: string;
  sync: string;
  update: string;
  nails: Point[];
};
type Automaton = { name: string; locations: DrawnLocation[]; edges: DrawnEdge[] };
type Instruction = { address: number; text: string; label: string | null; place: Place | null };
type Drawings = { automata: Automaton[]; instructions: Instruction[]; sources: Record<string, string> };
type Fold = { hidden: { start: number; end: number }; period: number };
type Data = { report: Results; drawings: Drawings[]; folds: Fold[][] };

// What the script itself passes around.

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: Event) => void)>;
type Box = { x: number; y: number; width: number; height: number };
/** Position 0 is the start of a run, and position n is after its n-th step. */
type Go = (position: number) => void;
type View = { element: Element; show: Go };
type Fraction = [bigint, bigint];
