/* Reads the data that src/format/html.c puts in the page: documents, and columns of numbers. */

const FORMAT_VERSION = 1;

/** Kept here, since the views take their place in the document. */
const blocks = new Map([...document.scripts].map((block) => [block.dataset.name, block]));

/** @param {string} name */
function findBlock(name) {
  const block = blocks.get(name);
  if (!block) throw new Error("the file is incomplete");
  return block;
}

/** @param {HTMLScriptElement} block */
function inflate(block) {
  const text = atob(block.text);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** @param {string} name */
export function readJson(name) {
  return inflate(findBlock(name)).json();
}

/** What it holds depends on its `kind`. */
export async function readDocument() {
  const content = await readJson("document");
  if (content.version !== FORMAT_VERSION) throw new Error("its data is of another version");
  return content;
}

/**
 * Seven bits to a byte, low bits first. Arithmetic, because bit operators stop at 32 bits.
 * @param {Uint8Array} bytes
 * @param {Float64Array} values
 * @param {boolean} differences Each is a step from the last, with the sign in its lowest bit.
 */
function decode(bytes, values, differences) {
  for (let i = 0, at = 0, last = 0; i < values.length; i++) {
    const first = bytes[at];
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      more = bytes[at++] > 127;
    }
    if (differences) value = last += first & 1 ? -(value + 1) / 2 : value / 2;
    values[i] = value;
  }
}

/** @param {string} name */
export async function readNumbers(name) {
  const block = findBlock(name);
  const values = new Float64Array(Number(block.dataset.count));
  const bytes = new Uint8Array(await inflate(block).arrayBuffer());
  decode(bytes, values, "differences" in block.dataset);
  return values;
}

/** @param {string} name */
export async function readIndexes(name) {
  return new Int32Array(await readNumbers(name));
}
