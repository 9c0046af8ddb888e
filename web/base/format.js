/* Numbers and times for people to read, the same in every locale. */

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** @param {number} count */
export function formatCount(count) {
  return GROUPED.format(count);
}

/** A small mean of counts needs its fraction. @param {number} mean */
export function formatMean(mean) {
  return mean < 1000 ? `${Number(mean.toPrecision(4))}` : formatCount(mean);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return part && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  const unit = TIME_UNITS.find(([size]) => ns >= size);
  return unit ? `${(ns / unit[0]).toFixed(2)} ${unit[1]}` : `${Math.round(ns)} ns`;
}

/**
 * A moment, with the digits that tell it from one `stepNs` away.
 * @param {number} ns
 * @param {number} stepNs
 * @param {number} [scaleNs] The moment that decides the unit.
 */
export function formatMoment(ns, stepNs, scaleNs = ns) {
  const [size, unit] = TIME_UNITS.find(([least]) => scaleNs >= least) ?? [1, "ns"];
  return `${(ns / size).toFixed(digitsFor(Math.max(stepNs, 1) / size))} ${unit}`;
}

/** @param {number} step */
function digitsFor(step) {
  return Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
}

/**
 * The time of day in the reader's zone.
 * @param {number} wallUs Since 1970.
 * @param {number} stepNs
 */
export function formatClock(wallUs, stepNs) {
  const whole = Math.floor(wallUs);
  const seconds = new Date(Math.floor(whole / 1e3)).toTimeString().slice(0, 8);
  const fraction = `${whole % 1e6}`.padStart(6, "0").slice(0, digitsFor(stepNs / 1e9));
  return fraction ? `${seconds}.${fraction}` : seconds;
}

/** @param {number} wallUs Since 1970. */
export function formatDate(wallUs) {
  const date = new Date(wallUs / 1e3);
  return date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}
