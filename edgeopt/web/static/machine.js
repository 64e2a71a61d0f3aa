// One machine's page.

/** @import { Happening, Machine } from "./documents.js" */
/** @import { Child } from "./dom.js" */
import { AheadView } from "./ahead.js";
import { machineAddress, momentAddress, read, wordsOf } from "./api.js";
import { Commands } from "./commands.js";
import { el, find, firstDocument, update } from "./dom.js";
import { keepLive } from "./live.js";
import { showOperation } from "./operation.js";
import { badge, notice, tile } from "./status.js";
import { TrendsView } from "./trends.js";
import { WindowView } from "./window.js";

const [PAUSE_MS, WINDOW_PAUSE_MS] = [1000, 3000];

const name = firstDocument().machine;
const address = `/api${machineAddress(name)}`;
const [ahead, processWindow] = [new AheadView(address), new WindowView(find("#window"))];
const buttons = document.getElementById("commands");
const commands = buttons && new Commands(buttons, address, () => refresh());
/** @type {Machine["cut"]} */
let cut = null;
let [isAsking, askedAt, drawnSetup, failure] = [false, -Infinity, "", ""];

/** Asks only when the cut has changed, and at once for another tool. */
async function renewWindow() {
  if (!cut || isAsking || cut.version === processWindow.plane?.version) return;
  const isOtherTool = cut.setup !== drawnSetup;
  if (!isOtherTool && performance.now() - askedAt < WINDOW_PAUSE_MS) return;
  [isAsking, askedAt, drawnSetup] = [true, performance.now(), cut.setup];
  try {
    processWindow.show(await read(`${address}/window`));
    failure = "";
  } catch (error) {
    processWindow.show(null);
    failure = wordsOf(error);
  }
  isAsking = false;
  showLimits();
}

function showLimits() {
  if (!cut && processWindow.plane) processWindow.show(null);
  const { plane } = processWindow;
  const when =
    cut?.words || (plane && plane.version !== cut?.version && `at ${plane.time.slice(11)}`);
  update(find("#cut"), [plane?.cut, when].filter(Boolean).join("; "));
  const otherwise = cut ? failure : "There is no recent cut that the model covers.";
  update(
    find("#limits"),
    !plane && el("p", { class: "muted" }, otherwise),
    ...(plane?.easing ?? []).map(({ words }) => words && el("p", {}, words)),
  );
  const rows = (plane?.predictions ?? []).map(([result, ...figures]) =>
    el("tr", {}, el("td", { class: "text" }, result), ...figures.map((each) => el("td", {}, each))),
  );
  update(find("#predicted"), ...rows);
  find("#predicted-card").hidden = !rows.length;
}

/**
 * @template {Happening} T
 * @param {string} selector
 * @param {T[]} happenings
 * @param {(happening: T) => Child} heading
 */
function list(selector, happenings, heading) {
  const items = happenings.map((each) => {
    const namesTool = !each.tool || each.words.startsWith(`Tool ${each.tool} `);
    const words = namesTool ? each.words : `Tool ${each.tool}: ${each.words}`;
    const id = [each.id ?? each.ts, each.name, each.alarm, each.active].join();
    return el("li", { "data-id": id }, heading(each), el("span", {}, words));
  });
  update(
    find(selector),
    ...items,
    !items.length && el("li", { class: "muted" }, "None on record."),
  );
}

/** @param {Machine} machine */
function show(machine) {
  const { words } = machine;
  update(find("#activity"), words.activity);
  update(find("#badge"), badge(words));
  showOperation(machine);
  update(find("#tiles"), ...words.tiles.map(tile));
  update(find("#notices"), ...words.notices.map(notice));
  commands?.show(machine);
  ahead.show(machine.ahead);
  cut = machine.cut;
  showLimits();
  renewWindow();
  list("#answers", machine.answers, ({ id, time }) =>
    el("a", { href: `/recommendations/${encodeURIComponent(id)}` }, time),
  );
  list("#alarms", machine.alarms, ({ ts, time }) =>
    el("a", { href: momentAddress(name, ts) }, time),
  );
  list("#measured", machine.measurements, ({ time, entry, words, may_withdraw }) =>
    el(
      "span",
      { class: "muted" },
      `${time} `,
      commands &&
        may_withdraw &&
        el(
          "button",
          {
            type: "button",
            class: "quiet",
            "data-command": "withdraw",
            "data-entry": entry,
            "data-words": words,
          },
          "Withdraw",
        ),
    ),
  );
  list("#told", machine.commands, ({ time, command, who }) =>
    el("span", { class: "muted" }, `${time}, ${command} from ${who ?? "someone"}`),
  );
}

const refresh = keepLive(() => address, PAUSE_MS, show);
new TrendsView(find("#trends"));
