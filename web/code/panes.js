/* One function's source and assembly, side by side. A cursor in either marks its part of the other. */
import { bindKeys, el } from "../base/dom.js";
import { formatCount, formatShare } from "../base/format.js";
import { printable } from "../base/names.js";
import { Table, barCell, cell } from "../base/table.js";
import { highlightAssembly, highlightSource } from "./highlight.js";

/**
 * @typedef {import("./listings.js").Listing} Listing
 * @typedef {import("./listings.js").SourceRow} SourceRow
 *
 * @typedef {object} ListingCosts
 * @property {Float64Array} weights By instruction.
 * @property {Float64Array} counts
 * @property {number} total The sum of the weights.
 *
 * @typedef {object} Shown
 * @property {Listing} listing
 * @property {string} focus The function, its own or an inlined one, whose lines the cursor follows.
 * @property {ListingCosts | undefined} costs
 * @property {number} instruction
 */

const FIGURE = { width: "68px", numeric: true };

/**
 * The heaviest of some instructions, or the first.
 * @param {number[]} instructions
 * @param {ListingCosts | undefined} costs
 */
export function hottest(instructions, costs) {
  const weights = costs?.weights ?? [];
  return instructions.reduce((best, each) => (weights[each] > weights[best] ? each : best));
}

/** @param {import("./listings.js").Instruction} instruction */
function describeFlow({ flow }) {
  if (!flow) return undefined;
  const parts = [
    `taken ${flow.runs ? formatShare(flow.runs_ended, flow.runs) : `${formatCount(flow.taken)}×`}`,
    flow.mispredicted && `mispredicted ${formatShare(flow.mispredicted, flow.taken)}`,
  ];
  const properties = { className: "comment", title: "In the whole recording" };
  return el("span", properties, `  ${parts.filter(Boolean).join(", ")}`);
}

export class Panes {
  /** @type {Shown | undefined} */
  #shown;
  /** @type {SourceRow | undefined} The line that the user chose, until they choose an instruction. */
  #chosenLine;

  /**
   * @param {(instruction: number) => void} select
   * @param {(instruction: number) => void} follow
   */
  constructor(select, follow) {
    this.assembly = new Table(
      "Assembly",
      (instruction) => this.#choose(undefined, () => select(instruction)),
      (instruction) => this.#choose(undefined, () => follow(instruction)),
    );
    this.source = new Table(
      "Source",
      (index) => {
        const row = this.#shown?.listing.sourceRows[index];
        this.#choose(row, () => row?.all.length && select(hottest(row.all, this.#shown?.costs)));
      },
      () => this.assembly.element.focus(),
    );
    this.assembly.element.autofocus = true;
    this.element = el("div", "panes", this.source.element, this.assembly.element);
    bindKeys(this.element, {
      ArrowLeft: () => this.source.element.focus(),
      ArrowRight: () => this.assembly.element.focus(),
    });
  }

  /**
   * @param {SourceRow | undefined} line
   * @param {() => void} act
   */
  #choose(line, act) {
    act();
    this.#chosenLine = line;
    if (this.#shown) this.show(this.#shown);
  }

  /** @param {Shown} shown */
  show(shown) {
    const { listing, instruction, focus, costs } = shown;
    if (listing !== this.#shown?.listing || instruction !== this.#shown.instruction)
      this.#chosenLine = undefined;
    this.#shown = shown;

    const rows = listing.sourceRows;
    const chain = listing.chains[instruction];
    const place = chain.find(({ name }) => name === focus) ?? chain[0];
    const line =
      this.#chosenLine ??
      rows.find((row) => row.line && row.line === place?.line && row.file === place.file);
    /** @param {string[]} titles */
    const figures = (...titles) => (costs ? titles.map((title) => ({ ...FIGURE, title })) : []);

    this.source.element.hidden = !rows.length;
    this.source.show({
      headings: [
        ...figures("Total", "Self"),
        { ...FIGURE, title: "Line", width: "52px" },
        { title: "Source", width: "minmax(0, 1fr)" },
      ],
      count: rows.length,
      row: (index) => sourceRow(shown, rows[index]),
      cursor: line ? rows.indexOf(line) : -1,
      empty: "",
    });
    const linked = new Set(line?.all);
    const digits = (listing.address + BigInt(listing.instructions.at(-1)?.offset ?? 0)).toString(
      16,
    );
    this.assembly.show({
      headings: [
        ...figures("Self", "Samples"),
        { ...FIGURE, title: "Address", width: `${Math.max(68, 7.3 * digits.length + 16)}px` },
        { title: "", width: "58px" },
        { title: "Instruction", width: "minmax(0, 1fr)" },
      ],
      count: listing.instructions.length,
      row: (index) => assemblyRow(shown, index, linked.has(index)),
      cursor: instruction,
      empty: "",
    });
  }
}

/**
 * @param {ListingCosts} costs
 * @param {number[]} instructions
 */
function shareCell({ weights, total }, instructions) {
  const weight = instructions.reduce((sum, each) => sum + weights[each], 0);
  return barCell(weight ? formatShare(weight, total) : "", weight / (total || 1));
}

/**
 * @param {Shown} shown
 * @param {SourceRow} row
 */
function sourceRow({ listing, costs, instruction }, { file, line, text, followsGap, own, all }) {
  if (!line) {
    const remark = listing.files.has(file) ? "" : " (not found; see --source-map)";
    const path = el("bdi", "", file + remark);
    return el("div", { className: "row file", title: file }, cell("name", path));
  }
  const row = el(
    "div",
    "row",
    ...(costs ? [shareCell(costs, all), shareCell(costs, own)] : []),
    cell("number position", `${line}`),
    Object.assign(cell("code", ...highlightSource(text ?? "")), { title: text ?? "" }),
  );
  row.classList.toggle("linked", all.includes(instruction));
  row.classList.toggle("follows-gap", followsGap);
  return row;
}

/**
 * The cursor's jump is drawn as a bracket, which each row has a piece of.
 * @param {number} index
 * @param {number} from
 * @param {number | undefined} to
 */
function bracketPiece(index, from, to = from) {
  const [top, bottom] = [Math.min(from, to), Math.max(from, to)];
  if (top === bottom || index < top || index > bottom) return "";
  return index === top ? "jump top" : index === bottom ? "jump bottom" : "jump";
}

/**
 * @param {Shown} shown
 * @param {number} index
 * @param {boolean} linked
 */
function assemblyRow({ listing, costs, instruction: cursor }, index, linked) {
  const instruction = listing.instructions[index];
  const text = printable(instruction.text);
  const origin = listing.chains[index].map(({ name, file, line }) => `${name}  ${file}:${line}`);
  const count = costs?.counts[index];
  return el(
    "div",
    { className: linked ? "row linked" : "row", title: [text, ...origin].join("\n") },
    ...(costs ? [shareCell(costs, [index]), cell("number", count ? formatCount(count) : "")] : []),
    cell("number position", (listing.address + BigInt(instruction.offset)).toString(16)),
    cell(
      `code literal label ${bracketPiece(index, cursor, listing.instructions[cursor].target)}`,
      instruction.label ? `.L${instruction.label}` : "",
    ),
    cell("code", ...highlightAssembly(text), describeFlow(instruction)),
  );
}
