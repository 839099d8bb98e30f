// Amounts of samples, and how two profiles' shares compare.

/** The square of the normal distribution's two-sided 95% point. */
const SIGNIFICANT = 3.8415;

/** Outside a difference, the baseline's figures are zero. */
export class Cost {
	constructor() {
		this.samples = 0;
		this.weight = 0;
		this.baseSamples = 0;
		this.baseWeight = 0;
	}

	/**
	 * Adds one entry of a table that has these four figures for each.
	 * @param {Float64Array} table
	 * @param {number} index
	 */
	add(table, index) {
		this.samples += table[4 * index];
		this.weight += table[4 * index + 1];
		this.baseSamples += table[4 * index + 2];
		this.baseWeight += table[4 * index + 3];
		return this;
	}

	isEmpty() {
		return !this.samples && !this.baseSamples;
	}
}

/** @typedef {{before: number, after: number, isNoise: boolean}} Change Shares are in percent. */

/**
 * The same test as pp_change_of in libpp/difference.c.
 * @param {Cost} cost
 * @param {Cost} whole
 * @returns {Change}
 */
export function changeOf(cost, whole) {
	const before = whole.baseWeight ? 100 * cost.baseWeight / whole.baseWeight : 0;
	const after = whole.weight ? 100 * cost.weight / whole.weight : 0;
	const first = whole.baseSamples, second = whole.samples;
	if (!first || !second)
		return { before, after, isNoise: true };
	const pooled = (before * first + after * second) / (first + second) / 100, scale = 1 / first + 1 / second;
	const gap = Math.abs(after - before) / 100 - scale / 2;
	return { before, after, isNoise: gap <= 0 || gap * gap < SIGNIFICANT * pooled * (1 - pooled) * scale };
}
