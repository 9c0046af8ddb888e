/* The annotated functions of a page, as src/views/annotate/output/html_code.c writes them. */
import { printable } from "../base/names.js";
import { getOrAdd } from "../base/util.js";

/**
 * @typedef {object} Instruction
 * @property {number} offset In its function.
 * @property {string} text
 * @property {number} [place]
 * @property {number} [label]
 * @property {number} [target] The instruction that a local jump leads to.
 * @property {boolean} [leaves] It calls, or jumps out of the function.
 * @property {string} [callee]
 * @property {string} [calleeAddress]
 * @property {{taken: number, mispredicted: number, runs: number, runs_ended: number}} [flow]
 *
 * @typedef {object} ListingData It has a failure, or else instructions.
 * @property {string} name
 * @property {string} library
 * @property {string} address
 * @property {string} [failure]
 * @property {number} [first] The number by which samples know its first instruction.
 * @property {Instruction[]} [instructions]
 * @property {boolean} [isSource] It has no machine code, and each line stands as an instruction.
 *
 * @typedef {object} CodeDocument
 * @property {ListingData[]} listings
 * @property {string[]} strings
 * @property {[caller: number, func: number, file: number, line: number][]} places
 * @property {{path: number, lines: [line: number, text: string][], warnings: string[]}[]} files
 * @property {string[]} warnings
 *
 * @typedef {{name: string, file: string, line: number}} Place
 * @typedef {{lines: Map<number, string>, warnings: string[]}} SourceFile
 *
 * @typedef {object} SourceRow A line of a file, or with line 0 the file's heading.
 * @property {string} file
 * @property {number} line
 * @property {string | undefined} text
 * @property {boolean} followsGap
 * @property {number[]} own The instructions that come from it.
 * @property {number[]} all Those, and the ones of the calls that were inlined there.
 */

/** Around lines with instructions: in the function's own file, and in those of inlined code. */
const [OWN_CONTEXT_LINES, INLINED_CONTEXT_LINES] = [6, 2];
const TAB_COLUMNS = 4;

/** @param {string} text */
function expandTabs(text) {
  return text
    .split("\t")
    .reduce((left, part) => left + " ".repeat(TAB_COLUMNS - (left.length % TAB_COLUMNS)) + part);
}

export class Listing {
  /** @type {SourceRow[] | undefined} */
  #rows;
  /** @type {Set<string> | undefined} */
  #names;

  /**
   * @param {ListingData} data
   * @param {Place[][]} chains By place.
   * @param {Map<string, SourceFile>} files
   */
  constructor(data, chains, files) {
    const { name, library, address, failure, first = 0, instructions = [] } = data;
    this.isSource = data.isSource ?? false;
    this.name = printable(name);
    this.library = printable(library);
    this.address = BigInt(address);
    this.failure = failure;
    this.first = first;
    this.instructions = instructions;
    this.files = files;
    /** For each instruction, where it comes from, innermost first. */
    this.chains = instructions.map(({ place }) => (place === undefined ? [] : chains[place]));
  }

  /** Whether it is that function, or has a copy of it inlined. @param {string} name */
  holds(name) {
    this.#names ??= new Set([this.name, ...this.chains.flat().map((place) => place.name)]);
    return this.#names.has(name);
  }

  /** @param {bigint} address */
  spans(address) {
    const offset = Number(address - this.address);
    return !this.isSource && offset >= 0 && offset <= (this.instructions.at(-1)?.offset ?? 0);
  }

  /** The function's own file comes first. */
  get sourceRows() {
    return (this.#rows ??= [...this.#linesByFile()].flatMap(([file, lines], index) =>
      this.#excerpt(file, lines, index ? INLINED_CONTEXT_LINES : OWN_CONTEXT_LINES),
    ));
  }

  #linesByFile() {
    /** @type {Map<string, Map<number, {own: number[], all: number[]}>>} */
    const byFile = new Map();
    this.chains.forEach((chain, instruction) => {
      for (const place of chain.toReversed().filter(({ file, line }) => file && line)) {
        const lines = getOrAdd(byFile, place.file, () => new Map());
        const { own, all } = getOrAdd(lines, place.line, () => ({ own: [], all: [] }));
        if (all.at(-1) !== instruction) all.push(instruction);
        if (place === chain[0]) own.push(instruction);
      }
    });
    return byFile;
  }

  /**
   * @param {string} file
   * @param {Map<number, {own: number[], all: number[]}>} lines
   * @param {number} context
   * @returns {SourceRow[]}
   */
  #excerpt(file, lines, context) {
    const texts = this.files.get(file)?.lines;
    const shown = new Set([0, ...lines.keys()]);
    for (const line of lines.keys())
      for (let near = line - context; near <= line + context; near++)
        if (texts?.has(near)) shown.add(near);
    const sorted = [...shown].sort((a, b) => a - b);
    return sorted.map((line, i) => ({
      file,
      line,
      text: texts?.get(line),
      followsGap: i > 1 && sorted[i - 1] < line - 1,
      ...(lines.get(line) ?? { own: [], all: [] }),
    }));
  }
}

/** @param {CodeDocument} code */
export function readListings({ listings, strings, places, files }) {
  const names = strings.map(printable);
  /** @type {Place[][]} */
  const chains = [];
  for (const [caller, func, file, line] of places)
    chains.push([{ name: names[func], file: names[file], line }, ...(chains[caller] ?? [])]);

  /** @type {Map<string, SourceFile>} */
  const byPath = new Map();
  for (const { path, lines, warnings } of files) {
    const texts = new Map(lines.map(([line, text]) => [line, printable(expandTabs(text))]));
    byPath.set(names[path], { lines: texts, warnings });
  }
  return listings.map((data) => new Listing(data, chains, byPath));
}
