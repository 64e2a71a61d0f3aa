// The parts of the API's documents that the page reads. docs/api.md describes them whole.

export type Pair = [number, number];
export type Line = Pair[];
export type Maybe = number | null;
export type Shown = { label: string; unit: string; factor: number };

export type Notice = { look: string; title: string; text: string };

export interface Words {
  badge: { look: string; text: string };
  activity: string;
  tiles: { label: string; value: string; advice: string; notes: string[] }[];
  reason: Notice;
}

export interface ToolLife {
  tool: string;
  name: string | null;
  left_percent: Maybe;
  is_nearly_used_up: boolean;
  words: { left: string; note: string };
}

export interface Fleet {
  troubles: string[];
  counts: Record<string, number>;
  page: number;
  pages: number;
  machines: { machine: string; words: Words; worn_edge: ToolLife | null }[];
}

export type Happening = {
  id?: string;
  name?: string;
  alarm?: string;
  active?: boolean;
  ts: string;
  time: string;
  tool: string | null;
  words: string;
};

export interface Machine {
  machine: string;
  troubles: string[];
  is_paused: boolean;
  in_spindle: string | null;
  tools: { tool: string; name: string }[];
  measurements: (Happening & { entry: string; may_withdraw: boolean })[];
  condition: string;
  words: Words & { notices: Notice[] };
  setting: {
    words: {
      title: string;
      note: string;
      figures: Record<"label" | "value" | "unit" | "means", string>[];
    };
  };
  next_operation: { words: { title: string; setting: string } } | null;
  tool_lives: ToolLife[];
  cut: { version: string; setup: string; words: string } | null;
  ahead: Ahead | null;
  answers: (Happening & { id: string })[];
  alarms: Happening[];
  commands: (Happening & { command: string; who: string | null })[];
}

export interface Place {
  piece: number;
  line: number;
  x_mm: Maybe;
  y_mm: Maybe;
  z_mm: Maybe;
  done_percent: number;
  is_certain: boolean;
}

export interface Step {
  from_s: number;
  until_s: number;
  programmed_f_mm_min: number;
  f_mm_min: number;
  power_kw: Maybe;
}

export interface Ahead {
  program: string;
  source: string;
  toolpath: string | null;
  shown: Record<string, Shown>;
  place: Place | null;
  steps: Step[];
}

export type Toolpath = Record<"x_mm" | "y_mm" | "z_mm" | "kind" | "piece", number[]>;

export interface Lobes {
  n_rpm: number[];
  chatter_ap_mm: number[];
  advised_ap_mm: number[];
  ap_mm: Maybe;
  flute_length_mm: number;
}

export interface ProcessWindow {
  version: string;
  time: string;
  cut: string;
  reason: string;
  predictions: string[][];
  easing: { words: string | null }[];
  shown: Record<string, Shown>;
  n_rpm: Pair;
  f_mm_min: Pair;
  allowed: Line[];
  uncovered: Line[];
  edges: {
    words: string;
    kind: string;
    is_binding: boolean;
    is_broken_everywhere: boolean;
    lines: Line[];
  }[];
  objective: { words: string; levels: { words: string; lines: Line[] }[] };
  avoid_rpm: Pair[];
  chatter_rpm: Pair[];
  chatter_margin_rpm: Pair[];
  points: Record<string, Pair>;
  lobes: Lobes | null;
}

export interface Series {
  words: string;
  kind: string;
  epoch_s: number[];
  values: Maybe[];
  band: [Maybe[], Maybe[]] | null;
}

export interface Trends {
  since: string;
  until: string;
  utc_offsets_s: Pair[];
  shifts: { name: string; since: string; until: string }[];
  alarms: { ts: string; words: string }[];
  panels: { name: string; shown: Shown; series: Series[] }[];
}
