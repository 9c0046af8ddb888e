/* A table of any length, of which only the rows in view exist. It has a cursor and its keys. */
import { onResize } from "./canvas.js";
import { bindKeys, el, fill, pointIn } from "./dom.js";
import { clamp } from "./util.js";

export const ROW_PX = 24;
const SPARE_ROWS = 4;

/**
 * @typedef {object} Heading
 * @property {string} title
 * @property {number} width The least in which it can be read, in pixels.
 * @property {boolean} [grows] It takes the room that is left.
 * @property {number} [extent] The width of its longest cell, which the table scrolls to show.
 * @property {number} [minor] Those of one rank are shown if they all fit, from rank 1 on.
 * @property {boolean} [numeric]
 * @property {() => void} [sort]
 * @property {"ascending" | "descending"} [sorted]
 *
 * @typedef {object} TableContent
 * @property {Heading[]} headings
 * @property {number} count
 * @property {(index: number, first: number, end: number) => HTMLElement} row Given those drawn.
 * @property {number} cursor -1 for none.
 * @property {string} empty What to say if there are no rows.
 */

export class Table {
  #head = el("div", { className: "row head", role: "row" });
  #rows = el("div", "rows");
  #body = el("div", { className: "body", role: "rowgroup" }, this.#rows);
  /** @type {TableContent} */
  #content = { headings: [], count: 0, row: () => el("div"), cursor: -1, empty: "" };
  /** A table that is hidden cannot scroll to its cursor until it is shown. */
  #owesReveal = false;

  /**
   * @param {string} label
   * @param {(index: number, click?: MouseEvent) => void} select
   * @param {(index: number) => void} open On Enter or a double click.
   */
  constructor(label, select, open) {
    const properties = { className: "table", role: "grid", ariaLabel: label, tabIndex: 0 };
    this.element = el("div", properties, this.#head, this.#body);
    this.element.onscroll = () => this.#draw();
    onResize(this.element, () => this.#draw());
    this.#body.onclick = (event) => {
      const index = this.indexAt(event);
      if (index < 0) return;
      if (event.detail === 2 && !(event.target instanceof HTMLButtonElement)) open(index);
      else select(index, event);
    };

    /** @param {number} rows */
    const move = (rows) => {
      const { cursor, count } = this.#content;
      if (count) select(clamp(cursor + rows, 0, count - 1));
    };
    const page = () => Math.floor(this.element.clientHeight / ROW_PX) - 2;
    bindKeys(this.element, {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      PageDown: () => move(page()),
      PageUp: () => move(-page()),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
      Enter: () => this.#content.cursor >= 0 && open(this.#content.cursor),
    });
  }

  /** The row at the pointer, or -1. @param {MouseEvent} event */
  indexAt(event) {
    const index = Math.floor(pointIn(this.#body, event).y / ROW_PX);
    const isOnRow = this.#body.contains(/** @type {Node} */ (event.target));
    return isOnRow && index < this.#content.count ? index : -1;
  }

  /** @param {TableContent} content */
  show(content) {
    const moved = content.cursor !== this.#content.cursor;
    this.#content = content;
    this.element.ariaRowCount = `${content.count}`;
    this.#body.style.height = `${content.count * ROW_PX}px`;
    fill(this.#head, ...content.headings.map(headingCell));
    this.#owesReveal ||= moved;
    this.#draw();
  }

  /**
   * A row that is next to the view scrolls in, and one further off comes to the middle.
   * @param {number} index
   */
  #reveal(index) {
    const top = index * ROW_PX;
    const room = this.element.clientHeight - this.#head.offsetHeight - ROW_PX;
    const nearest = clamp(this.element.scrollTop, top - room, top);
    const far = Math.abs(nearest - this.element.scrollTop) > ROW_PX;
    this.element.scrollTop = far ? top - room / 2 : nearest;
  }

  #draw() {
    const { headings, count, row, cursor, empty } = this.#content;
    if (!this.element.clientWidth) return;
    const shown = fitColumns(headings, this.element.clientWidth);
    this.element.style.setProperty("--columns", shown.map(gridTrack).join(" "));
    if (this.#owesReveal && cursor >= 0) this.#reveal(cursor);
    this.#owesReveal = false;

    const { scrollTop, clientHeight } = this.element;
    const first = clamp(Math.floor(scrollTop / ROW_PX) - SPARE_ROWS, 0, count);
    const end = Math.min(count, Math.ceil((scrollTop + clientHeight) / ROW_PX) + SPARE_ROWS);
    const rows = Array.from({ length: end - first }, (_, i) =>
      Object.assign(row(first + i, first, end), {
        role: "row",
        ariaSelected: `${first + i === cursor}`,
      }),
    );
    for (const { children } of [this.#head, ...rows])
      if (children.length === headings.length)
        headings.forEach((each, i) => children[i].toggleAttribute("hidden", !shown.includes(each)));
    this.#rows.style.top = `${first * ROW_PX}px`;
    fill(this.#rows, ...rows, !count && el("p", "empty", empty));
  }
}

/**
 * @param {Heading[]} headings
 * @param {number} room
 */
function fitColumns(headings, room) {
  let shown = headings.filter(({ minor, sorted }) => !minor || sorted);
  for (const rank of new Set(headings.map(({ minor = 0 }) => minor).sort())) {
    const more = headings.filter((each) => each.minor === rank || shown.includes(each));
    if (more.reduce((sum, { width }) => sum + width, 0) <= room) shown = more;
  }
  return shown;
}

/** @param {Heading} heading */
function gridTrack({ width, grows, extent = 0 }) {
  return grows ? `minmax(${Math.max(width, extent)}px, 1fr)` : `${width}px`;
}

/** @param {Heading} heading */
function headingCell({ title, numeric, sort, sorted }) {
  const properties = { className: numeric ? "number" : "", role: "columnheader", ariaSort: sorted };
  // The table's own keys would take Enter from the button.
  const onkeydown = (/** @type {Event} */ event) => event.stopPropagation();
  return el("div", properties, sort ? el("button", { onclick: sort, onkeydown }, title) : title);
}

/**
 * @param {string} className
 * @param {import("./dom.js").Child[]} children
 */
export function cell(className, ...children) {
  return el("div", { className, role: "gridcell" }, ...children);
}

/**
 * A number in front of a bar.
 * @param {string} text
 * @param {number} fraction
 */
export function barCell(text, fraction) {
  const element = cell("number bar", text);
  element.style.setProperty("--fraction", `${fraction}`);
  return element;
}
