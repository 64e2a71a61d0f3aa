// The files that are chosen or dropped. They add up, as FreeCAD keeps a library in two folders.

const [BIT, OF_FREECAD] = [/\.fctb$/i, /\.fct[bl]$/i];

export class LibraryFiles {
  /** @type {Map<string, File>} */
  libraries = new Map();
  /** @type {Map<string, File>} */
  bits = new Map();
  /** The name of the library that is to be read. With none, the bits are read alone. */
  name = "";

  /** FreeCAD's folders also hold shapes and pictures, which are left out. @param {File[]} files */
  add(files) {
    const ofFreecad = files.filter(({ name }) => OF_FREECAD.test(name));
    if (!ofFreecad.length && files.length !== 1) {
      throw new Error("Choose one library, or a folder with FreeCAD's .fctl or .fctb files.");
    }
    if (ofFreecad.length) this.name = OF_FREECAD.test(this.name) ? this.name : this.lastOfFreecad();
    for (const file of ofFreecad.length ? ofFreecad : files) {
      if (BIT.test(file.name)) this.bits.set(file.name.toLowerCase(), file);
      else this.name = file.name;
      if (file.name === this.name) this.libraries.set(file.name, file);
    }
  }

  lastOfFreecad() {
    return [...this.libraries.keys()].filter((name) => OF_FREECAD.test(name)).pop() ?? "";
  }

  toRead() {
    const library = this.libraries.get(this.name);
    if (library && !OF_FREECAD.test(library.name)) return [library];
    return [...(library ? [library] : []), ...this.bits.values()];
  }

  words() {
    const count = this.toRead().filter(({ name }) => BIT.test(name)).length;
    const bits = count && `${count} tool ${count === 1 ? "bit" : "bits"}`;
    const alone = this.name ? "" : " With their library, a .fctl file, they get their numbers too.";
    return `Chosen so far: ${[this.name, bits].filter(Boolean).join(" and ")}.${alone}`;
  }
}
