// The chosen program with its job file and its STL model: on the box, or on their way there.

/** @import { Kept } from "./workbench.js" */
import { Refusal, write } from "../../static/api.js";
import { API } from "./asking.js";

/** @type {(to: string, file: File) => Promise<any>} */
const send = (to, file) => write(`${to}?name=${encodeURIComponent(file.name)}`, file);

/** @param {File[]} files */
export function sorted(files) {
  const [job, stl] = [/\.toml$/i, /\.stl$/i].map((end) => files.find(({ name }) => end.test(name)));
  const [program, another] = files.filter((each) => each !== job && each !== stl);
  if (another) throw new Error("Choose one program. Its job file and STL may come along.");
  return { program, job, stl };
}

export class Chosen {
  /** @type {{ program?: File, job?: File, stl?: File }} */
  unsent = {};
  queue = Promise.resolve();

  /** @param {Kept} kept all that outlasts a reload */
  constructor(kept) {
    this.kept = kept;
  }

  address(end = "") {
    return `${API}/programs/${this.kept.id}/${end}`;
  }

  /** Sends the program and its job file, unless the box has them. */
  send() {
    this.queue = this.queue.catch(() => {}).then(() => this.sendTheRest());
    return this.queue;
  }

  async sendTheRest() {
    const { kept, unsent } = this;
    if (unsent.program) kept.id = (await send(`${API}/programs`, unsent.program)).id;
    unsent.program = undefined;
    const { job } = unsent;
    if (!job) return;
    unsent.job = undefined;
    try {
      kept.job = { name: job.name, keys: await send(this.address("job"), job) };
    } catch (error) {
      if (error instanceof Refusal && error.status !== 400) unsent.job ??= job;
      throw error;
    }
  }

  /** Begins the task that measures it. @param {File} stl */
  sendModel(stl) {
    return send(this.address("stock"), stl);
  }
}
