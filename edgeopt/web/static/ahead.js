// The tool on its path, and the feed and the load of the next seconds.

/** @import { Ahead } from "./documents.js" */
import { read } from "./api.js";
import { ComingView } from "./coming.js";
import { find, update } from "./dom.js";
import { titleOf } from "./plot.js";
import { ToolpathView } from "./toolpath.js";

export class AheadView {
  /** @type {string | null} */
  version = null;

  /** @param {string} address of the machine, in the API */
  constructor(address) {
    this.address = address;
    this.toolpath = new ToolpathView(find("#toolpath"));
    this.coming = new ComingView(find("#ahead"));
  }

  /** @param {Ahead | null} ahead */
  show(ahead) {
    find("#ahead-card").hidden = !ahead;
    find("#path-card").hidden = !ahead?.toolpath;
    if (!ahead) return;
    const { program, place } = ahead;
    const doubt = place?.is_certain ? "" : " or a later run of it";
    const where = place
      ? `line ${place.line}${doubt}, ${Math.round(place.done_percent)} % done`
      : "";
    update(find("#place"), `${program}, ${where || "at an unknown place"}`);
    update(find("#ahead-note"), ahead.source === "taught" ? `as taught for ${program}` : "");
    if (ahead.toolpath && ahead.toolpath !== this.version) this.load(ahead.toolpath);
    this.toolpath.mark(place);
    this.coming.show(ahead);
  }

  /** @param {string} version */
  async load(version) {
    this.version = version;
    this.toolpath.show({ x_mm: [], y_mm: [], z_mm: [], kind: [], piece: [] });
    const path = await read(`${this.address}/toolpath`).catch(() => null);
    if (version !== this.version) return;
    this.version = path?.version ?? null;
    if (!path) return;
    this.toolpath.show(path, path.is_lathe);
    const column = path.is_lathe ? "ap_mm" : "ae_mm";
    const shown = path.shown[column];
    this.toolpath.colourBy(column, { label: titleOf(shown), factor: shown.factor, low: 0 });
  }
}
