/* One function's source and assembly, together. A cursor in either marks its part of the other. */
import { bindKeys, el } from "../base/dom.js";
import { formatCount, formatShare } from "../base/format.js";
import { printable } from "../base/names.js";
import { Pane } from "../base/pane.js";
import { Table, barCell, cell } from "../base/table.js";
import { memo } from "../base/util.js";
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

const FIGURE = { width: 68, numeric: true };
const CHARACTER_PX = 7.3;
const PADDING_PX = 16;
/** A pane scrolls sideways to show longer lines. */
const CODE_PX = 260;
const LONGEST_FLOW = "  taken 100.00%, mispredicted 100.00%".length;

/** @param {number} characters */
const widthOf = (characters) => Math.ceil(characters * CHARACTER_PX) + PADDING_PX;

/** The widths of a listing's longest address, instruction and line. */
const measure = memo((/** @type {Listing} */ { address, instructions, sourceRows }) => {
  /** @param {number[]} lengths */
  const widest = (lengths) => widthOf(lengths.reduce((a, b) => Math.max(a, b), 0));
  return {
    address: widthOf((address + BigInt(instructions.at(-1)?.offset ?? 0)).toString(16).length),
    instruction: widest(
      instructions.map(({ text, flow }) => text.length + (flow ? LONGEST_FLOW : 0)),
    ),
    line: widest(sourceRows.map(({ text = "" }) => text.length)),
  };
});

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
   * @param {import("../base/state.js").State} state
   * @param {(instruction: number) => void} select
   * @param {(instruction: number) => void} follow
   */
  constructor(state, select, follow) {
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
    this.sourcePane = new Pane(state, "Source", this.source.element);
    this.assemblyPane = new Pane(state, "Assembly", this.assembly.element);
    this.toggles = [this.sourcePane.toggle, this.assemblyPane.toggle];
    const { splitter } = this.sourcePane;
    this.element = el("div", "panes", this.source.element, splitter, this.assembly.element);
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

  /** The table that the keys go to. */
  get main() {
    return (this.assembly.element.hidden ? this.source : this.assembly).element;
  }

  /**
   * One of the two is always shown, whatever was chosen for another function.
   * @param {Listing} listing
   */
  #arrange({ sourceRows, isSource }) {
    const hasBoth = sourceRows.length > 0 && !isSource;
    const source = hasBoth ? !this.sourcePane.hidden : sourceRows.length > 0;
    const assembly = !source || (hasBoth && !this.assemblyPane.hidden);
    this.sourcePane.render(source, assembly);
    this.assemblyPane.render(assembly, false);
    this.sourcePane.toggle.disabled = !hasBoth || !assembly;
    this.assemblyPane.toggle.disabled = !hasBoth || !source;
    for (const { element } of [this.source, this.assembly])
      element.autofocus = element === this.main;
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
    const figures = (...titles) =>
      costs
        ? titles.map((title) => ({ ...FIGURE, title, minor: Number(title === "Samples") }))
        : [];
    const widths = measure(listing);
    const code = { width: CODE_PX, grows: true };

    this.#arrange(listing);
    this.source.show({
      headings: [
        ...figures("Total", "Self"),
        { ...FIGURE, title: "Line", width: 52 },
        { ...code, title: "Source", extent: widths.line },
      ],
      count: rows.length,
      row: (index) => sourceRow(shown, rows[index]),
      cursor: line ? rows.indexOf(line) : -1,
      empty: "",
    });
    const linked = new Set(line?.all);
    this.assembly.show({
      headings: [
        ...figures("Self", "Samples"),
        { ...FIGURE, title: "Address", width: Math.max(FIGURE.width, widths.address) },
        { title: "", width: 58 },
        { ...code, title: "Instruction", extent: widths.instruction },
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
    const { lines, warnings = [] } = listing.files.get(file) ?? {};
    const remark = !lines?.size ? " (not shown)" : warnings.length ? " (may be wrong)" : "";
    const title = [file, ...warnings].join("\n");
    return el("div", { className: "row file", title }, cell("name", el("bdi", "", file + remark)));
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
