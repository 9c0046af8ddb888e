/* The theme, and the colours that canvases draw with. */
import { el } from "./dom.js";
import { memo } from "./util.js";

/** Kinds of code, numbered as in src/views/profile/output/html_functions.h. */
export const Kind = { USER: 0, KERNEL: 1, JIT: 2, BLOCKED: 3, PREEMPTED: 4, UNKNOWN: 5, GROUP: 6 };

const KINDS = [
  { label: "User", hue: 58, spread: 22, chroma: 0.115 },
  { label: "Kernel", hue: 242, spread: 12, chroma: 0.085 },
  { label: "JIT", hue: 152, spread: 18, chroma: 0.1 },
  { label: "Blocked", hue: 292, spread: 0, chroma: 0.11 },
  { label: "Preempted", hue: 345, spread: 0, chroma: 0.12 },
  { label: "No name", hue: 80, spread: 0, chroma: 0.012 },
  { label: "Command", hue: 260, spread: 0, chroma: 0.02 },
];
export const KIND_LABELS = KINDS.map(({ label }) => label);
const SHADES = 16;
const CHANGE_STEPS = 10;

const buildPalette = memo((/** @type {boolean} */ dark) => {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const variable = (name) => style.getPropertyValue(`--${name}`);
  const lightness = dark ? 0.47 : 0.85;
  const shades = KINDS.map(({ hue, spread, chroma }) =>
    Array.from({ length: SHADES }, (_, i) => {
      const turn = (2 * i) / (SHADES - 1) - 1;
      return `oklch(${lightness + 0.03 * turn} ${chroma * (dark ? 0.85 : 1)} ${hue + spread * turn})`;
    }),
  );
  // These leave out the hues of waiting.
  const varied = Array.from(
    { length: SHADES },
    (_, i) => `oklch(${lightness} 0.085 ${25 + (235 * i) / SHADES})`,
  );
  const changes = Array.from({ length: 2 * CHANGE_STEPS + 1 }, (_, i) => {
    const size = Math.abs(i / CHANGE_STEPS - 1);
    const level = dark ? 0.34 + 0.18 * size : 0.92 - 0.19 * size;
    return `oklch(${level} ${0.15 * size} ${i > CHANGE_STEPS ? 25 : 250})`;
  });
  return {
    text: variable("text"),
    muted: variable("muted"),
    line: variable("line"),
    surface: variable("surface"),
    raised: variable("raised"),
    faint: variable("faint"),
    dull: variable("dull"),
    accent: variable("accent"),
    bad: variable("bad"),
    /** For a change that has no verdict. */
    unjudged: `oklch(${dark ? 0.4 : 0.93} 0.05 95)`,
    font: `12px ${variable("sans")}`,
    /** For each kind, strong enough for marks with no text on them. */
    solid: KINDS.map(({ hue, chroma }) => `oklch(${dark ? 0.66 : 0.74} ${1.15 * chroma} ${hue})`),
    /**
     * Neighbours differ in shade, and a name always has the same one.
     * @param {number} kind
     * @param {number} hash
     */
    shade: (kind, hash) => shades[kind][hash % SHADES],
    /** @param {number} hash */
    varied: (hash) => varied[hash % SHADES],
    /** @param {number} change From -1, which is blue, to 1, which is red. */
    change: (change) => changes[Math.round((change + 1) * CHANGE_STEPS)],
  };
});

/** @typedef {ReturnType<typeof palette>} Palette */

export function palette() {
  return buildPalette(document.documentElement.dataset.theme === "dark");
}

/** @param {string} name */
export function hashName(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return hash >>> 16;
}

/** @param {string} colour */
export function swatch(colour) {
  const element = el("i", "swatch");
  element.style.background = colour;
  return element;
}

/**
 * Labels with their colours, for the kinds of code that occur.
 * @param {Iterable<number>} kinds
 * @returns {[string, string][]}
 */
export function kindLegend(kinds) {
  const present = [...new Set(kinds)].filter((kind) => kind !== Kind.GROUP).sort();
  return present.map((kind) => [KIND_LABELS[kind], palette().solid[kind]]);
}
