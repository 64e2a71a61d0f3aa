// What the workbench's routes return. docs/workbench.md describes them.
import type { Toolpath } from "../../static/documents.js";
import type { Scale } from "../../static/toolpath.js";

export interface Prefill {
  moves: number;
  cautions: string[];
  unit: string;
  is_lathe: boolean;
  stock: {
    source: "file" | "proposal";
    box: number[] | null;
    bar: number[] | null;
    comment: string | null;
  };
  material: { name: string | null; source: "machine" | "comment" | null; comment: string | null };
  tools: { number: string; comment: string | null; source: string; words: string }[];
  spindle: "controlled" | "manual" | null;
  rates: Record<string, number | null>;
  set_ups: string[];
  toolpath: Path;
}

export type Path = Toolpath & Record<"line" | "set_up", number[]>;
export type Corner = [x: number, y: number, z: number];

/** As it is drawn, in mm. `bore` is a share of the diameter. */
export interface Stock {
  low: Corner;
  high: Corner;
  isRound: boolean;
  bore: number;
  isGuess: boolean;
}

export interface StockKeys {
  stock?: number[] | string | null;
  bar?: number[] | null;
  shift?: number[] | null;
  same_part?: string[];
  set_ups?: Record<string, StockKeys>;
  isGuess?: boolean;
}

export interface Job {
  stock: number[] | string | null;
  bar: number[] | null;
  material: string | null;
  tools: Record<string, string | object>;
  turn_over: string | null;
  shift: number[] | null;
  same_part: string[];
  set_ups: Record<string, object>;
  units: "mm" | "inch" | null;
  stock_tolerance_mm: number | null;
  stock_alone: boolean;
  harmless_codes: string[];
}

export interface Lines {
  line_count: number;
  rows: { line: number; before: string; new_line: number; after: string[]; left_out: number }[];
}

export interface Optimised {
  sheet: { head: string; body: string };
  offer: string | null;
  questions: { name: string; fact: string; words: string }[];
  is_lathe: boolean;
  toolpath: Path;
  scales: Record<string, Scale>;
}

/** A program's upload, and what came with it. */
export interface Kept {
  id: string;
  name: string;
  machine: string;
  units: string;
  job: { name: string; keys: Job } | null;
  model: { name: string; box: number[] } | null;
}
