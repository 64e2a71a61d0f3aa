// From a dropped program to before and after, and on to a download or a machine's folder.

/** @import { Optimised, Sent } from "./workbench.js" */
import { Refusal, write } from "../../static/api.js";
import { el, find, isWanted } from "../../static/dom.js";
import { ToolpathView } from "../../static/toolpath.js";
import { API, field, filesOf, reporting, say, takeDrops, Upload } from "./asking.js";
import { Setup } from "./setup.js";

const [form, taking, said, taken] = ["#job", "#taking", "#said", "#taken"].map((id) => find(id));
const [machine, units] = [field(form, "machine"), field(form, "units")];
const name = field(taking, "name");
const [upload, setup] = [new Upload(), new Setup(form)];
const views = {
  before: new ToolpathView(find("#before")),
  after: new ToolpathView(find("#after")),
};
const address = (end = "") => `${API}/programs/${upload.id}/${end}`;
/** @type {Optimised | null} */
let result = null;
let isNewProgram = true;
/** The chosen files, on the box or on their way. @type {Promise<Sent> | null} */
let sending = null;
const reading = () => ({ machine: machine.value, units: units.value || null });

/** @type {(to: string, file: File) => Promise<any>} */
const send = (to, file) => write(`${to}?name=${encodeURIComponent(file.name)}`, file);

/** @type {(file: File, job?: File, stl?: File) => Promise<Sent>} */
async function sendFiles(file, job, stl) {
  const { id } = await send(`${API}/programs`, file);
  const keys = job && (await send(`${API}/programs/${id}/job`, job));
  return { id, job: job && { name: job.name, keys }, stl };
}

async function takeProgram() {
  upload.drop();
  [find("#setup").hidden, find("#result").hidden, isNewProgram, sending] = [true, true, true, null];
  const files = filesOf(find("#file"));
  const [job, stl] = [/\.toml$/i, /\.stl$/i].map((end) =>
    files.find((each) => end.test(each.name)),
  );
  const [file, another] = files.filter((each) => each !== job && each !== stl);
  if (!files.length) return;
  if (!file || another) throw new Error("Choose one program. Its job file and STL may come along.");
  name.value = file.name;
  sending = sendFiles(file, job, stl);
  await readProgram(sending);
}

/**
 * Whichever reading of a program is the first to end fills in what came with the program.
 * @param {Promise<Sent>} files
 */
async function readProgram(files) {
  find("#setup").hidden = true;
  const prefill = await upload.work(async () => {
    const { id, job } = await files.catch((error) => {
      if (files === sending) sending = null;
      throw error;
    });
    if (files === sending && isNewProgram) units.value ||= job?.keys.units ?? "";
    return write(`${API}/programs/${id}/read`, reading());
  });
  if (!prefill) return;
  setup.fill(prefill, isNewProgram);
  if (isNewProgram) fillIn(await files);
  [find("#setup").hidden, isNewProgram] = [false, false];
}

/** @param {Sent} sent */
function fillIn({ job, stl }) {
  if (stl) {
    const chosen = new DataTransfer();
    chosen.items.add(stl);
    /** @type {HTMLInputElement} */ (find("#stl-file")).files = chosen.files;
    setup.choose("stl");
  }
  if (job) say(said, "plain", `What ${job.name} gives is filled in.`, setup.takeJob(job.keys));
}

async function optimise() {
  if (find("#setup").hidden) return;
  find("#result").hidden = true;
  const wishes = { ...reading(), ...setup.wishes() };
  const found = await upload.work(async () => {
    if (wishes.stl) await send(address("stock"), filesOf(find("#stl-file"))[0]);
    return write(address("optimise"), wishes);
  });
  if (found) show(found);
}

/** @param {Optimised} found */
function show(found) {
  const { verdict, times, tools, warnings, warning_count } = found;
  [result, find("#result").hidden, find("#verdict").textContent] = [found, false, verdict];
  find("#grounds").textContent = found.grounds.join(" ");
  Object.entries(views).forEach(([side, view], place) => {
    find(`#${side} small`).textContent = times[place];
    view.show(found.toolpath, found.is_lathe);
  });
  colourBy("f_mm_min");
  /** @type {(text: string, place: number, row: string[]) => HTMLElement} */
  const cell = (text, place, row) =>
    el("td", { class: !(place % (row.length - 1)) && "text" }, text);
  find("#totals").replaceChildren(...tools.map((row) => el("tr", {}, ...row.map(cell))));
  const some = warnings.length < warning_count ? `${warnings.length} of ` : "";
  find("#warning-count").textContent = some + (warning_count || "none");
  find("#warnings").replaceChildren(
    ...warnings.map(({ line, is_grave, detail, text }) =>
      el(
        "li",
        { class: is_grave && "grave" },
        el("b", {}, `Line ${line}`),
        el("span", {}, detail),
        el("code", {}, text),
      ),
    ),
  );
  const trouble = find("option:checked", machine).dataset.trouble;
  find("#hand-over").textContent = `Hand it to ${machine.value}`;
  find("#hand-over").toggleAttribute("disabled", Boolean(trouble));
  say(taken, "plain", trouble && `It cannot be handed over. ${trouble}`);
  linkDownloads();
  find("#verdict").focus({ preventScroll: true });
  find("#result").scrollIntoView();
}

/** @param {string} column */
function colourBy(column) {
  for (const [side, view] of Object.entries(views)) {
    if (result) view.colourBy(`${side}_${column}`, result.scales[column]);
  }
  for (const button of find("#colours").querySelectorAll("button")) {
    button.ariaPressed = String(button.value === column);
  }
}

function linkDownloads() {
  const query = new URLSearchParams({ name: name.value, run: String(upload.run) });
  find("#download").setAttribute("href", address(`program?${query}`));
  find("#download-job").setAttribute("href", address(`job?${query}`));
}

async function handOver(replace = false) {
  try {
    const asked = { run: upload.run, name: name.value.trim(), replace };
    const { written, cautions } = await write(address("hand-over"), asked);
    const done = `The folder of ${machine.value} now has ${written.join(", ")}`;
    if (cautions.length) say(taken, "hold", `${done}, but it is not ready to run.`, cautions);
    else say(taken, "good", `${done}.`);
  } catch (error) {
    if (replace || !(error instanceof Refusal) || error.status !== 409) throw error;
    const words = `${error.message} What you replace is kept beside it, as a .bak file.`;
    if (await isWanted(words, "Replace")) await handOver(true);
  }
}

// A result stands only beside the choices that it was made from.
form.addEventListener("input", () => {
  find("#result").hidden = true;
  if (!find("#setup").hidden && !upload.box.hidden) upload.stop();
});
find("#file").onchange = reporting(said, () => {
  units.value = "";
  return takeProgram();
});
for (const choice of [machine, units]) {
  choice.onchange = reporting(said, () => (sending ? readProgram(sending) : takeProgram()));
}
form.onsubmit = reporting(said, optimise);
taking.onsubmit = reporting(taken, handOver);
name.oninput = linkDownloads;
find("#colours").onclick = ({ target }) => {
  if (target instanceof HTMLButtonElement) colourBy(target.value);
};
takeDrops(find("#file"));
// A page that comes back from the browser's cache has given up its upload.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
