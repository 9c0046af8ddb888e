/* Making names readable: control characters spelt out, and long ones shortened. */
import { el } from "./dom.js";

const LONG_NAME = 72;

/**
 * Spells out what would be invisible, or would reorder the text around it.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return code.length > 2 ? `\\u${code}` : `\\x${code}`;
  });
}

/**
 * Empties the outermost brackets that follow a word. Those of an operator are not brackets.
 * @param {string} name
 */
function withoutArguments(name) {
  let result = "";
  let inside = "";
  let depth = 0;
  for (const [token] of name.matchAll(/operator(?:\(\)|[<>=-]+)|->|[<>()]|\w+|./gu)) {
    if (depth && (token === ">" || token === ")") && !--depth)
      result += (inside.length > 3 ? "…" : inside) + token;
    else if (depth) inside += token;
    else result += token;
    if ((token === "<" || token === "(") && (depth || /\S.$/.test(result)) && !depth++) inside = "";
  }
  return depth ? name : result;
}

/**
 * Ever shorter forms of a name: whole, without arguments, and then with fewer scopes.
 * @param {string} name
 */
export function shorterForms(name) {
  const bare = withoutArguments(name);
  const scopes = bare.split("::");
  const tails = [2, 1].filter((kept) => kept < scopes.length);
  return [name, bare, ...tails.map((kept) => scopes.slice(-kept).join("::"))];
}

/**
 * The name, shortened if it is long, with the whole of it on hover.
 * @param {string} name
 */
export function nameLabel(name, limit = LONG_NAME) {
  const forms = name.length > limit ? shorterForms(name) : [name];
  const text = forms.find((form) => form.length <= limit) ?? forms.at(-1);
  return el("span", { className: "name", title: name }, text);
}

/**
 * Plain text matches anywhere in any case, and /text/ is a regular expression. The script of
 * src/views/profile/output/flame_graph.c takes the same.
 * @param {string} query
 * @returns {{matches: (name: string) => boolean, error?: string}}
 */
export function parseQuery(query) {
  const pattern = /^\/(.+)\/$/.exec(query);
  if (!pattern) {
    const wanted = query.toLowerCase();
    return { matches: (name) => name.toLowerCase().includes(wanted) };
  }
  try {
    const expression = new RegExp(pattern[1]);
    return { matches: (name) => expression.test(name) };
  } catch (error) {
    const reason = /** @type {Error} */ (error).message.split(": ").at(-1)?.toLowerCase();
    return { matches: () => false, error: `Bad expression ${query}: ${reason}` };
  }
}
