// The pictures on the form: each set-up from above and from the front, so that a wrong sign shows.

/** @import { Prefill, Stock } from "./workbench.js" */
import { el, find } from "../../static/dom.js";
import { ToolpathView } from "../../static/toolpath.js";
import { layUnder, ofSetUp } from "./scene.js";

const MOST_SET_UPS = 8;
const TITLES = { Top: "From above", Front: "From the front, not to scale", Lathe: "From the side" };

export class Sketches {
  box = find("#sketches");
  isLathe = false;
  /** @type {{ words: HTMLElement, views: ToolpathView[] }[]} */
  drawn = [];

  /** @param {Prefill} prefill */
  show({ set_ups, toolpath, is_lathe }) {
    this.isLathe = is_lathe;
    this.box.replaceChildren();
    /** @type {(keyof typeof TITLES)[]} */
    const looks = is_lathe ? ["Lathe"] : ["Top", "Front"];
    this.drawn = set_ups.slice(0, MOST_SET_UPS).map((name, number) => {
      const [words, pair] = [el("small"), el("div", { class: "pair" })];
      this.box.append(el("h3", {}, `Set-up ${name}`, words), pair);
      const views = looks.map((look) => {
        const figure = el("figure", {}, el("figcaption", {}, TITLES[look]));
        pair.append(figure);
        const view = new ToolpathView(figure);
        [view.choices.hidden, view.isStretched] = [true, look === "Front"];
        view.canvas.tabIndex = -1;
        view.canvas.ariaLabel = `${TITLES[look]}: the stock, the path and the zero of ${name}`;
        view.show(ofSetUp(toolpath, number));
        view.look(look);
        return view;
      });
      return { words, views };
    });
    const more = set_ups.length - MOST_SET_UPS;
    if (more > 0) this.box.append(el("p", { class: "muted" }, `The result draws ${more} more.`));
  }

  /** @param {(Stock | null)[]} stocks */
  lay(stocks) {
    this.drawn.forEach(({ words, views }, number) => {
      const stock = stocks[number];
      const guess = stock?.isGuess ? "with the proposed stock, dashed" : "with its stock";
      words.textContent = stock ? guess : "with no stated stock";
      for (const view of views) layUnder(view, stock, this.isLathe);
    });
  }
}
