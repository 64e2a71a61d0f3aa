// From a dropped program to before and after, and on to a download or a machine's folder.

/** @import { Kept, Optimised } from "./workbench.js" */
import { Refusal, write } from "../../static/api.js";
import { find, isWanted } from "../../static/dom.js";
import { Draft, FormDraft, onDrop } from "../../static/forms.js";
import { field, filesOf, reporting, say, Upload, writing } from "./asking.js";
import { Chosen, sorted } from "./chosen.js";
import { Result } from "./result.js";
import { Setup } from "./setup.js";

const [form, taking, said, taken] = ["#job", "#taking", "#said", "#taken"].map((id) => find(id));
const [machine, units] = [field(form, "machine"), field(form, "units")];
const name = field(taking, "name");
const [upload, setup] = [new Upload({ waitsForItsPage: true }), new Setup()];
const result = new Result((line) => chosen.address(`lines?run=${upload.run}&line=${line}`));
const lastChosen = new Draft("program");
const drafts = [setup.form, taking].map((part) => new FormDraft(part, part.id));
/** @type {Kept} */
const NOTHING = { id: "", name: "", machine: "", units: "", job: null, model: null };
let chosen = new Chosen({ ...NOTHING });

/** What was typed belongs to one program, by its name. @param {Kept} kept */
function begin(kept) {
  chosen = new Chosen(kept);
  for (const draft of drafts) draft.key = new Draft(`${draft.form.id} of ${kept.name}`).key;
  [upload.id, units.value, find("#again").hidden] = [kept.id, kept.units, false];
  Object.assign(find("#stl-file"), { value: "" });
}

/** A job file or a model alone goes to the program that is there. @param {File[]} files */
async function take(files) {
  if (!files.length) return;
  const { program, job, stl } = sorted(files);
  if (!program && !chosen.kept.name) throw new Error("Choose the program first, or with it.");
  if (program) {
    if (!(await mayReplace(program.name))) return;
    const isSame = program.name === chosen.kept.name;
    const stays = isSame ? { job: chosen.kept.job, units: units.value } : {};
    upload.drop();
    lastChosen.forget();
    begin({ ...NOTHING, ...stays, name: program.name });
    chosen.unsent.program = program;
  }
  if (job) chosen.unsent.job = job;
  if (stl) chosen.unsent.stl = stl;
  if (job && !program) await chosen.send();
  await (program || job || setup.form.hidden ? readProgram() : measureModel());
}

/** @param {string} other */
async function mayReplace(other) {
  const present = chosen.kept.name;
  if (other === present || !drafts.some((draft) => draft.read())) return true;
  const stays = `What you typed for ${present} comes back when you choose that again.`;
  return isWanted(`Take ${other} in place of ${present}? ${stays}`, "Take it");
}

async function readProgram() {
  const [its, { kept }] = [chosen, chosen];
  if (!kept.name) return;
  setup.form.hidden = true;
  result.hide();
  const prefill = await upload.work(async () => {
    await its.send();
    if (its !== chosen) return null;
    units.value ||= kept.job?.keys.units ?? "";
    lastChosen.keep(Object.assign(kept, { machine: machine.value, units: units.value }));
    return write(its.address("read"), { machine: kept.machine, units: kept.units || null });
  });
  if (!prefill) return;
  [setup.form.hidden, name.value] = [false, kept.name];
  const cautions = setup.fill(prefill, kept);
  const isTyped = drafts.map((draft) => draft.restore()).includes(true);
  find("#forget").hidden = !(isTyped || kept.job);
  const filled = [
    kept.job && `What ${kept.job.name} gives is filled in.`,
    isTyped && `What you typed for ${kept.name} is kept${kept.job ? ", and comes first" : ""}.`,
  ];
  say(find("#filled"), "plain", filled.filter(Boolean).join(" "), cautions);
  await measureModel();
}

/** Returns whether the box now has the model that was chosen, if one was. */
async function measureModel() {
  const [its, { stl }] = [chosen, chosen.unsent];
  if (!stl) return true;
  result.hide();
  find("[name=shape][value=stl]").click();
  keepModel(null);
  const measured = await upload.work(() => its.sendModel(stl));
  if (!measured) return false;
  its.unsent.stl = undefined;
  keepModel({ name: stl.name, box: measured.box });
  return true;
}

/** @param {Kept["model"]} model */
function keepModel(model) {
  lastChosen.keep(Object.assign(chosen.kept, { model }));
  setup.takeModel(model);
}

async function optimise() {
  if (setup.form.hidden) return;
  result.hide();
  if (setup.shape === "stl" && !(await measureModel())) return;
  if (setup.shape === "stl" && !chosen.kept.model) throw new Error("Choose the STL file.");
  const wishes = { machine: machine.value, units: units.value || null, ...setup.wishes() };
  const found = await upload.work(() => write(chosen.address("optimise"), wishes));
  if (found) show(found);
}

/** @param {Optimised} found */
function show(found) {
  const trouble = find("option:checked", machine).dataset.trouble;
  find("#hand-over").textContent = `Hand it to ${machine.value}`;
  find("#hand-over").toggleAttribute("disabled", Boolean(trouble));
  say(taken, "plain", trouble && `It cannot be handed over. ${trouble}`);
  linkDownloads();
  setup.ask(found.questions);
  const title = `${chosen.kept.name} on ${machine.value}`;
  result.show(found, title, setup.prefill?.set_ups ?? [], setup.stocks());
}

function linkDownloads() {
  const query = new URLSearchParams({ name: name.value, run: String(upload.run) });
  find("#download").setAttribute("href", chosen.address(`program?${query}`));
  find("#download-job").setAttribute("href", chosen.address(`job?${query}`));
}

async function handOver(replace = false) {
  const [asked, to] = [{ run: upload.run, name: name.value.trim(), replace }, machine.value];
  say(taken, "plain", `Handing it to ${to} …`);
  try {
    const { written, cautions } = await write(chosen.address("hand-over"), asked);
    const done = `The folder of ${to} now has ${written.join(", ")}`;
    if (cautions.length) say(taken, "hold", `${done}, but it is not ready to run.`, cautions);
    else say(taken, "good", `${done}.`);
  } catch (error) {
    if (replace || !(error instanceof Refusal) || error.status !== 409) throw error;
    say(taken, "plain", "Nothing was handed over.");
    const words = `${error.message} What you replace is kept beside it, as a .bak file.`;
    if (await isWanted(words, "Replace")) await handOver(true);
  }
}

// A result stands only beside the choices that it was made from.
setup.form.addEventListener("input", () => {
  result.hide();
  if (find("#optimise").ariaBusy) upload.stop();
});
for (const input of [find("#file"), find("#stl-file")]) {
  input.onchange = reporting(said, async () => take(filesOf(input)));
  input.onclick = () => void Object.assign(input, { value: "" }); // or the same file is no change
}
onDrop((dropped) =>
  reporting(said, async () => {
    const [files, list] = [await dropped, new DataTransfer()];
    const { program, job } = sorted(files);
    for (const file of files) list.items.add(file);
    const input = find(program || job ? "#file" : "#stl-file");
    await take(filesOf(Object.assign(input, { files: list.files })));
  })(),
);
machine.onchange = units.onchange = find("#again").onclick = reporting(said, readProgram);
find("#forget").onclick = reporting(said, () => {
  for (const draft of drafts) draft.forget();
  chosen.kept.job = null;
  return readProgram();
});
form.onsubmit = writing(said, optimise);
find("#offer button").onclick = () => {
  field(form, "learned").click();
  find("#optimise").click();
};
result.box.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement && target.matches(".answer"))) return;
  const question = result.found?.questions.find((each) => each.name === target.value);
  if (question) setup.leadTo(question);
});
taking.onsubmit = writing(taken, () => handOver());
name.oninput = linkDownloads;
// Tools may have been added while a page lay in the browser's cache.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

/** @type {Kept | null} */
const kept = lastChosen.read();
if (kept) {
  begin(kept);
  if (machine.querySelector(`[value="${CSS.escape(kept.machine)}"]`)) machine.value = kept.machine;
  reporting(said, readProgram)();
}
