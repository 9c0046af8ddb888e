/* The slowest calls among the lengths that are chosen. */
import { el } from "../base/dom.js";
import { printable } from "../base/names.js";
import { Table, cell } from "../base/table.js";
import { formatTimeSpent } from "./summary.js";

/** As in src/views/calls/output/text.c. */
const SHOWN_ARGUMENTS = 2;
const LARGEST_DECIMAL = 2 ** 24;

const HEADINGS = [
  ...["Duration", "Ran", "Blocked", "Preempted"].map((title) => ({
    title,
    width: 92,
    numeric: true,
  })),
  { title: "Start", width: 130, numeric: true, minor: 1 },
  { title: "Thread", width: 180 },
  { title: "Arguments", width: 250, minor: 2 },
  { title: "Mostly in", width: 240, grows: true },
];

/** @param {import("./timed.js").Call} call */
function callRow(call) {
  const { duration_ns, running_ns, waiting_ns, preempted_ns } = call;
  const times = [duration_ns, running_ns, waiting_ns - preempted_ns, preempted_ns];
  const values = call.arguments
    .slice(0, SHOWN_ARGUMENTS)
    .map((hex) => (Number(hex) < LARGEST_DECIMAL ? Number(hex) : hex));
  const texts = [`${call.tid} ${call.comm}`, values.join(", "), call.causes[0]?.where ?? ""];
  return el(
    "div",
    "row",
    ...times.map((ns) => cell("number", formatTimeSpent(ns))),
    cell("number", (call.start_ns / 1e9).toFixed(6)),
    ...texts.map(printable).map((title) => Object.assign(cell("function", title), { title })),
  );
}

export class SlowestView {
  id = "slowest";
  title = "Slowest calls";
  hint = "Click a call to open it on its timeline";
  /** @type {[string, string][]} */
  keys = [
    ["↑ ↓", "Move"],
    ["Enter, click", "Open the call on its timeline"],
  ];

  /** @param {import("./timed.js").Timed} timed */
  constructor(timed) {
    this.timed = timed;
    /** @param {number} row */
    const choice = (row) => {
      const call = timed.current.slowest.indexOf(timed.listed[row]);
      return { call, range: "", span: "", toggled: "" };
    };
    /** @param {number} row */
    const open = (row) => timed.state.set({ ...choice(row), view: "timeline" });
    this.table = new Table(
      this.title,
      (row, click) => (click ? open(row) : timed.state.adjust(choice(row))),
      open,
    );
    this.element = this.table.element;
  }

  render() {
    const { listed, call } = this.timed;
    this.table.show({
      headings: HEADINGS,
      count: listed.length,
      row: (index) => callRow(listed[index]),
      cursor: call ? listed.indexOf(call) : -1,
      empty: "None of the calls that are listed has such a length.",
    });
  }
}
