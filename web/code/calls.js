/* Where a call leads: to a listing, to a function that only the stacks have, or out of the page. */
import { printable } from "../base/names.js";

/**
 * @typedef {import("./listings.js").Listing} Listing
 * @typedef {{name: string, library: string, listing?: Listing, func?: number, inKernel?: boolean}} Destination
 */

const THROUGH_SLOT = /@(plt|got)$/;
const LOADER = /^ld-(linux|\d)|^ld64\.so/;

/**
 * An overload has its parameters, and functions that were folded into one have all their names.
 * @param {string} name
 * @param {string} wanted
 */
function isNamed(name, wanted) {
  return name.split(" | ").some((each) => each === wanted || each.startsWith(`${wanted}(`));
}

/**
 * As the C library names its aliases and its variants for each CPU: __libc_malloc, __strlen_avx2.
 * @param {string} name
 * @param {string} wanted
 */
function isVariant(name, wanted) {
  return `${name.replace(/^__+(GI_+)?(libc_)?/, "__")}_`.startsWith(`__${wanted}_`);
}

/**
 * Yields the one place that a call leads to, or else why there is none, with those that it may.
 * @param {Listing} caller
 * @param {import("./listings.js").Instruction} instruction
 * @param {Listing[]} listings
 * @param {{all: Destination[], callees: Destination[]}} sampled The functions on the stacks, and
 * those that were seen below the caller.
 * @returns {{destination: Destination} | {reason: string, candidates: Destination[]}}
 */
export function resolveCall(caller, { callee = "", calleeAddress }, listings, sampled) {
  if (!callee && !calleeAddress)
    return { reason: "Its target is worked out as the program runs.", candidates: sampled.callees };

  const isImport = THROUGH_SLOT.test(callee);
  const name = printable(callee.replace(THROUGH_SLOT, "").replace(/\+0x\w+$/, ""));
  const isLocal = (/** @type {Destination} */ each) => each.library === caller.library;
  const isWanted = (/** @type {Destination} */ each) => isNamed(each.name, name);
  const isListed = (/** @type {Destination} */ each) =>
    listings.some((listing) => listing.name === each.name && listing.library === each.library);
  const listed = listings.map((listing) => ({
    name: listing.name,
    library: listing.library,
    listing,
  }));
  // The kernel and the loader have a memcpy of their own, which no program links to.
  const kernel = new Set(sampled.all.filter((each) => each.inKernel).map((each) => each.library));
  const isLinkable = (/** @type {Destination} */ { library }) =>
    !kernel.has(library) && !LOADER.test(library);
  const outside = sampled.callees.filter((each) => !isLocal(each) && isLinkable(each));

  // The first of these to find anything decides. An address tells namesakes apart.
  const searches = isImport
    ? [
        outside.filter(isWanted),
        outside.filter((each) => isVariant(each.name, name)),
        listed.filter(isWanted).filter(isLinkable),
        sampled.all.filter(isWanted).filter(isLinkable),
      ]
    : [
        listed.filter((each) =>
          calleeAddress
            ? isLocal(each) && each.listing.spans(BigInt(calleeAddress))
            : isWanted(each),
        ),
        sampled.all.filter((each) => isLocal(each) && isWanted(each) && !isListed(each)),
      ];
  const found = searches.find((each) => each.length) ?? [];
  if (found.length === 1) return { destination: found[0] };
  if (found.length) return { reason: `Several functions go by ${name}.`, candidates: found };
  if (isImport) {
    const reason = `${name} is linked at run time, and nothing of that name is in this page.`;
    const variants = sampled.all.filter((each) => isVariant(each.name, name) && isLinkable(each));
    return { reason, candidates: variants.length ? variants : outside };
  }
  const wanted = name || calleeAddress;
  const reason = `${wanted} is not in this page. Give it to 'sonde annotate --open' to see it.`;
  return { reason, candidates: [] };
}
