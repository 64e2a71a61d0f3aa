// A result: its cost sheet, its path before and after, and the lines behind both.

/** @import { Optimised, Stock } from "./workbench.js" */
import { el, find } from "../../static/dom.js";
import { ToolpathView } from "../../static/toolpath.js";
import { field } from "./asking.js";
import { LinesPanel } from "./lines.js";
import { layUnder, ofSetUp } from "./scene.js";

export class Result {
  box = find("#result");
  setUp = field(this.box, "set_up");
  views = { before: new ToolpathView(find("#before")), after: new ToolpathView(find("#after")) };
  column = "f_mm_min";
  /** @type {Optimised | null} */
  found = null;
  /** @type {(Stock | null)[]} */
  stocks = [];

  /** @param {(line: number) => string} addressOfLines */
  constructor(addressOfLines) {
    this.lines = new LinesPanel(addressOfLines, (line) => this.mark(line));
    for (const view of Object.values(this.views)) {
      view.onPick = (at) => {
        if (this.found) this.lines.show(this.found.toolpath.line[at]);
        view.canvas.scrollIntoView({ block: "nearest" }); // from behind the panel
      };
    }
    this.box.addEventListener("click", ({ target }) => {
      if (!(target instanceof Element)) return;
      const row = getSelection()?.isCollapsed === false ? null : target.closest(".of-a-line");
      const button = target.closest(".line") ?? row?.querySelector(".line");
      if (button instanceof HTMLButtonElement) this.lines.show(Number(button.value));
    });
    this.setUp.onchange = () => this.draw();
    find("#colours").onclick = ({ target }) => {
      if (target instanceof HTMLButtonElement) this.colourBy(target.value);
    };
    find("#print").onclick = () => print();
    // A canvas keeps the screen's shape unless it is drawn again for the paper.
    matchMedia("print").onchange = () => {
      for (const view of Object.values(this.views)) view.draw();
    };
  }

  /** @type {(found: Optimised, title: string, setUps: string[], stocks: (Stock | null)[]) => void} */
  show(found, title, setUps, stocks) {
    [this.found, this.stocks, this.box.hidden] = [found, stocks, false];
    find("#printed-title").textContent = title;
    // The box has escaped every text in these, by the templates of `program --report`.
    find("#sheet-head").innerHTML = found.sheet.head;
    find("#sheet-body").innerHTML = found.sheet.body;
    [find("#offer").hidden, find("#offer p").textContent] = [!found.offer, found.offer];
    this.setUp.replaceChildren(...setUps.map((name, value) => el("option", { value }, name)));
    find("#set-up-choice").hidden = setUps.length < 2;
    this.draw();
    find("#verdict").focus({ preventScroll: true });
    this.box.scrollIntoView();
  }

  hide() {
    this.lines.close();
    this.box.hidden = true;
  }

  draw() {
    if (!this.found) return;
    const [{ toolpath, is_lathe }, number] = [this.found, Number(this.setUp.value)];
    for (const view of Object.values(this.views)) {
      view.show(ofSetUp(toolpath, number), is_lathe);
      layUnder(view, this.stocks[number], is_lathe);
    }
    this.colourBy(this.column);
  }

  /** @param {string} column */
  colourBy(column) {
    this.column = column;
    for (const [side, view] of Object.entries(this.views)) {
      if (this.found) view.colourBy(`${side}_${column}`, this.found.scales[column]);
    }
    for (const button of find("#colours").querySelectorAll("button")) {
      button.ariaPressed = String(button.value === column);
    }
  }

  /** @param {number | null} line */
  mark(line) {
    const lines = this.found?.toolpath.line ?? [];
    for (const view of Object.values(this.views)) view.highlight((at) => lines[at] === line);
  }
}
