/* The functions of a page, by index. Function 0 stands for everything. */
import { el } from "../base/dom.js";
import { nameLabel, nameMatcher, printable } from "../base/names.js";
import { Kind, hashName, palette, swatch } from "../base/palette.js";
import { memo } from "../base/util.js";

/** @typedef {[name: string, library: string, kind: number][]} FunctionList */

export class Functions {
  /**
   * @param {FunctionList} list
   * @param {boolean} [varied] User code gets all hues, so that a pattern of calls stands out.
   */
  constructor(list, varied = false) {
    this.varied = varied;
    this.count = list.length;
    this.names = list.map(([name]) => printable(name));
    this.libraries = list.map(([, library]) => printable(library));
    this.kinds = Uint8Array.from(list, ([, , kind]) => kind);
    this.hashes = Uint16Array.from(this.names, hashName);
  }

  /** Commands head the stacks, but are not code. @param {number} func */
  isCode(func) {
    return this.kinds[func] !== Kind.GROUP;
  }

  /** A flag for each function, or nothing for an empty query. */
  matching = memo((/** @type {string} */ query) => {
    if (!query) return undefined;
    const matches = nameMatcher(query);
    return Uint8Array.from(this.names, (name, func) => Number(func > 0 && matches(name)));
  });

  /** @param {number} func */
  colour(func, colours = palette()) {
    if (this.varied && this.kinds[func] === Kind.USER) return colours.varied(this.hashes[func]);
    return colours.shade(this.kinds[func], this.hashes[func]);
  }

  /**
   * @param {number} func
   * @param {number} [limit] In characters.
   */
  label(func, limit) {
    const colour = this.varied ? this.colour(func) : palette().solid[this.kinds[func]];
    return [swatch(colour), nameLabel(this.names[func], limit)];
  }

  /** The whole name, above its library. @param {number} func */
  heading(func) {
    return [el("h2", "full-name", this.names[func]), el("p", "library", this.libraries[func])];
  }
}
