/*
 * The functions of a page, by index. Function 0 stands for everything, and after the page's own
 * comes one for each library, which stands for all of it once it is collapsed.
 */
import { el } from "../base/dom.js";
import { nameLabel, parseQuery, printable } from "../base/names.js";
import { Kind, hashName, palette, swatch } from "../base/palette.js";
import { getOrAdd, memo } from "../base/util.js";
import { WAITING_KINDS } from "./waiting.js";

/** @typedef {[name: string, library: string, kind: number][]} FunctionList */

export class Functions {
  /**
   * @param {FunctionList} own
   * @param {boolean} [varied] User code gets all hues, so that a pattern of calls stands out.
   */
  constructor(own, varied = false) {
    const list = [...own];
    /** @type {Map<string, number>} */
    const libraries = new Map();
    const libraryOf = own.map(([, library, kind]) => {
      if (!library || WAITING_KINDS.includes(kind)) return 0;
      const func = getOrAdd(libraries, library, () => list.push([library, library, kind]) - 1);
      if (kind !== Kind.UNKNOWN) list[func][2] = kind;
      return func;
    });
    /** For each function, the one that stands for its library, or 0. */
    this.libraryOf = Int32Array.from(list, (_, func) => libraryOf[func] ?? func);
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

  /** @param {number} func */
  isLibrary(func) {
    return func > 0 && this.libraryOf[func] === func;
  }

  /** A flag for each function, or nothing for an empty query. */
  matching = memo((/** @type {string} */ query) => {
    if (!query) return undefined;
    const { matches } = parseQuery(query);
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
