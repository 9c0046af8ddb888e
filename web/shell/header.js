/* The top of every page: what it shows, and how far that can be trusted. */
import { el, factList } from "../base/dom.js";
import { formatCount, formatCounted, formatDate, formatShare } from "../base/format.js";
import { printable } from "../base/names.js";

/**
 * @typedef {object} Quality
 * @property {number} samples
 * @property {number} lost_samples
 * @property {number} truncated_stacks
 * @property {number} unresolved_samples
 * @property {boolean} partial_file
 * @property {boolean} user_only
 * @property {boolean} wall_clock
 * @property {number} [explained_percent] Of the CPU time that the kernel counted.
 * @property {string[]} warnings
 *
 * @typedef {object} PageDocument What src/format/html.c writes for every kind of page.
 * @property {string} kind
 * @property {string} title
 * @property {Record<string, string | null>} [origin]
 * @property {number | null} [wall_us] The time of day when it begins.
 */

/**
 * @param {string} text
 * @param {boolean} troubling
 * @param {string} title
 */
export function trustFigure(text, troubling, title) {
  return el("span", { className: troubling ? "figure warn" : "figure", title }, text);
}

/** @param {Quality} quality */
export function trustFigures(quality) {
  const { samples, lost_samples: lost, explained_percent: explained } = quality;
  /** @type {[number, number, string, string][]} */
  const faults = [
    [lost, samples + lost, "lost", "Samples that the kernel dropped"],
    [quality.truncated_stacks, samples, "truncated", "Stacks that do not reach their root"],
    [quality.unresolved_samples, samples, "unresolved", "Samples in code with no symbol"],
  ];
  return [
    trustFigure(formatCounted(samples, "sample"), !samples, "In the whole recording"),
    ...faults.map(([count, whole, word, meaning]) => {
      const share = count ? ` (${formatShare(count, whole)})` : "";
      return trustFigure(`${formatCount(count)} ${word}${share}`, count > whole / 100, meaning);
    }),
    explained !== undefined &&
      trustFigure(
        `${formatShare(explained, 100)} of CPU time`,
        explained < 95,
        "What the samples explain. The rest is under [not sampled]",
      ),
    quality.partial_file && trustFigure("partial file", true, "The recording ends early"),
    quality.wall_clock && trustFigure("wall clock", false, "Time off the CPU is included"),
    quality.user_only && trustFigure("user space only", false, "The kernel was not sampled"),
  ];
}

/**
 * One line with as much as fits, which unfolds to every warning with its remedy.
 * @param {string[]} warnings
 */
export function warningBanner(warnings) {
  if (!warnings.length) return undefined;
  const lines = warnings.map((text) => text.split("\n").map(printable));
  const count = el("b", "", formatCounted(warnings.length, "warning"));
  const summary = el(
    "summary",
    "",
    count,
    el("span", "", lines.map(([first]) => first).join(" · ")),
  );
  return el("details", "warnings", summary, ...lines.map((each) => el("p", "", each.join("\n"))));
}

/** @param {PageDocument} page */
export function pageTitle({ title, origin = {}, wall_us }) {
  const subtitle = [wall_us && formatDate(wall_us), origin.Host, origin.Command].filter(Boolean);
  const text = printable(subtitle.join(" · "));
  return el("div", "title", el("h1", "", printable(title)), el("span", { title: text }, text));
}

/** @param {PageDocument} page */
export function originFacts({ origin = {} }) {
  const known = Object.entries(origin).filter(([, value]) => value);
  return factList(known.map(([label, value]) => [label, printable(`${value}`)]));
}
