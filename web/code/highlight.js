/* A little colour for code. It sees one line at a time, and is the same for every language. */
import { el } from "../base/dom.js";

const KEYWORDS = `auto bool break case catch char class const continue default defer do double else
  enum extern float fn for func go goto if impl inline int let long loop match mut namespace new pub
  range return short signed sizeof static struct switch template throw try typedef typename union
  unsafe unsigned using var void volatile while`.split(/\s+/);

const SOURCE = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:[ /].*|$))/.source,
    /(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*)/.source,
    `(?<keyword>^\\s*#\\s*\\w+|\\b(?:${KEYWORDS.join("|")})\\b)`,
  ].join("|"),
  "g",
);
const ASSEMBLY = /(?<keyword>^\S+)|(?<comment> {2}# .*)|(?<literal>\.L\d+)/g;

/**
 * @param {string} text
 * @param {RegExp} pattern Its groups are named after classes of the style sheet.
 */
function highlight(text, pattern) {
  const parts = [];
  let end = 0;
  for (const { 0: token, index, groups = {} } of text.matchAll(pattern)) {
    const className = Object.keys(groups).find((name) => groups[name]);
    parts.push(text.slice(end, index), el("span", className, token));
    end = index + token.length;
  }
  return [...parts, text.slice(end)];
}

/** @param {string} text */
export function highlightSource(text) {
  return highlight(text, SOURCE);
}

/** @param {string} text */
export function highlightAssembly(text) {
  return highlight(text, ASSEMBLY);
}
