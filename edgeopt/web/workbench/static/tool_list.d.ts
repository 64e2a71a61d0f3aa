// What the routes of the tools return.

export interface Field {
  key: string;
  label: string;
  unit: string;
  choices: string[];
  types: string[];
}

export interface Tool {
  name: string;
  values: Record<string, string>;
  assumed: Record<string, string>;
  other_keys: string[];
  mistake: string | null;
}

export interface ToolList {
  version: string;
  read_only: string | null;
  fields: Field[];
  tools: Tool[];
  recipes: string[];
  machines: { name: string; numbers: [string, string][] }[];
}

export interface Saved {
  version: string;
  backup: string | null;
  cautions: string[];
}

export interface Preview {
  format: string;
  machine: string | null;
  has_changes: boolean;
  missing: string[];
  skipped: string[];
  notes: string[];
  tools: {
    name: string;
    status: "added" | "present";
    number: string | null;
    description: string;
    shape: string;
    assumed: string[];
    notes: string[];
  }[];
}

/** The tools as they were last read, which the page's forms share. */
export interface Shelf {
  list: ToolList;
  /** Waits for a save, reads the tools again, and says `words` in `box`. */
  finish(
    saving: Promise<Saved>,
    words: string,
    box: HTMLElement,
    onSaved: () => void,
  ): Promise<void>;
}
