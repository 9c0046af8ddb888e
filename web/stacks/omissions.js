/*
 * A page of very many stacks holds the rare ones in short. What each function's total lacks for that
 * comes as src/views/profile/output/html_omissions.c writes it.
 */
import { readIndexes, readNumbers } from "../base/payload.js";
import { getOrAdd } from "../base/util.js";

/**
 * @typedef {{pruning?: string}} Pruning It says what was left out, if anything was.
 * @typedef {{samples: Float64Array, period: Float64Array}} Omissions By function.
 */

/**
 * Yields a function from an event, or a side of a comparison, to its omissions.
 * @param {Pruning} page
 * @param {number} functionCount
 * @returns {Promise<((series: number) => Omissions) | undefined>}
 */
export async function readOmissions({ pruning }, functionCount) {
  if (!pruning) return undefined;
  const [[series, func], [samples, period]] = await Promise.all([
    Promise.all(["omission.series", "omission.function"].map(readIndexes)),
    Promise.all(["omission.samples", "omission.period"].map(readNumbers)),
  ]);
  /** @type {Map<number, Omissions>} */
  const known = new Map();
  return (wanted) =>
    getOrAdd(known, wanted, () => {
      /** @param {Float64Array} values */
      const byFunction = (values) => {
        const result = new Float64Array(functionCount);
        for (let i = 0; i < func.length; i++) if (series[i] === wanted) result[func[i]] = values[i];
        return result;
      };
      return { samples: byFunction(samples), period: byFunction(period) };
    });
}

/** @param {Pruning} page */
export function pruningWarnings({ pruning }) {
  const detail = [
    "each function's own cost and total are exact, and so is every frame above those",
    "callers, callees, searches, and totals under a filter or a transform count only what is shown",
    "for whole stacks, write a page of fewer samples, as with --time, --tid or --focus",
  ];
  return pruning ? [[pruning, ...detail].join("\n")] : [];
}
