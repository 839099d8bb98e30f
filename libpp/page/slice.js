// The samples that pass the filters, summed by node, by function and by call.
import { Cost, changeOf } from "./cost.js";
import { NONE } from "./data.js";

/** @typedef {{func: number, self: Cost, total: Cost}} FunctionCost */

export class Slice {
	/**
	 * @param {import("./data.js").Data} data
	 * @param {import("./data.js").Tree} tree
	 * @param {number} event
	 * @param {number} root The application's node, or NONE for all.
	 * @param {?import("./data.js").Span} [span]
	 */
	constructor(data, tree, event, root, span = null) {
		this.span = span;
		this.data = data;
		this.tree = tree;
		this.event = event;
		this.root = root;
		this.first = root === NONE ? 0 : root;
		this.end = root === NONE ? tree.size : tree.end[root];
		this.self = new Float64Array(4 * tree.size);
		this.whole = new Cost();

		if (span && data.timeline)
			this.loadSpan(data.timeline.columns[event], span);
		else
			this.load(data.tree.columns[event], 0);
		if (data.about.compares)
			this.load(data.tree.columns[data.about.events.length + event], 2);
		this.total = this.self.slice();
		for (let node = this.end - 1; node >= this.first; node--) {
			const parent = tree.parent[node];
			if (parent === NONE)
				this.whole.add(this.total, node);
			else
				for (let i = 0; i < 4; i++)
					this.total[4 * parent + i] += this.total[4 * node + i];
		}
		this.functions = this.sumFunctions();
	}

	/**
	 * @private
	 * @param {number[]} column
	 * @param {number} offset
	 */
	load(column, offset) {
		for (let i = 0; i < column.length; i += 3) {
			this.self[4 * column[i] + offset] = column[i + 1];
			this.self[4 * column[i] + offset + 1] = column[i + 2];
		}
	}

	/**
	 * @private
	 * @param {number[]} column
	 * @param {import("./data.js").Span} span
	 */
	loadSpan(column, { first, last }) {
		for (let i = 0; i < column.length; i += 4) {
			if (column[i] < first || column[i] > last)
				continue;
			this.self[4 * column[i + 1]] += column[i + 2];
			this.self[4 * column[i + 1] + 1] += column[i + 3];
		}
	}

	/**
	 * A recursive function counts once in each sample.
	 * @private
	 * @returns {FunctionCost[]}
	 */
	sumFunctions() {
		const sums = this.data.functions.map((_, func) => ({ func, self: new Cost(), total: new Cost() }));
		const countedUntil = new Int32Array(sums.length);
		for (let node = this.first; node < this.end; node++) {
			const func = this.tree.func[node];
			sums[func].self.add(this.self, node);
			if (node >= countedUntil[func]) {
				sums[func].total.add(this.total, node);
				countedUntil[func] = this.tree.end[node];
			}
		}
		return sums;
	}

	/** @param {Cost} cost */
	change(cost) {
		return changeOf(cost, this.whole);
	}

	/**
	 * In a difference, the sum of both shares, so that what has gone is as large as what is new.
	 * @param {Cost} cost
	 */
	size(cost) {
		return cost.weight / (this.whole.weight || 1) + cost.baseWeight / (this.whole.baseWeight || 1);
	}

	/** @param {Cost} cost */
	reachesThreshold(cost) {
		const { before, after } = this.change(cost);
		return !cost.isEmpty() && Math.max(before, after) >= this.data.about.threshold;
	}

	/**
	 * Sums whole subtrees by a key, each sample once for a key, and returns the largest first.
	 * @private
	 * @param {(node: number) => number} keyOf NONE leaves a node out.
	 */
	sumBy(keyOf) {
		/** @type {Map<number, {func: number, cost: Cost, countedUntil: number}>} */
		const sums = new Map();
		for (let node = this.first; node < this.end; node++) {
			const func = keyOf(node);
			if (func === NONE)
				continue;
			const sum = sums.get(func) || { func, cost: new Cost(), countedUntil: 0 };
			if (node >= sum.countedUntil) {
				sum.cost.add(this.total, node);
				sum.countedUntil = this.tree.end[node];
				sums.set(func, sum);
			}
		}
		return [...sums.values()].filter(sum => !sum.cost.isEmpty())
			.sort((a, b) => this.size(b.cost) - this.size(a.cost));
	}

	/** @param {number} callee */
	callers(callee) {
		const { func, parent } = this.tree;
		return this.sumBy(node => func[node] === callee && parent[node] !== NONE && parent[parent[node]] !== NONE ?
			func[parent[node]] : NONE);
	}

	/** @param {number} caller */
	callees(caller) {
		const { func, parent } = this.tree;
		return this.sumBy(node => parent[node] !== NONE && func[parent[node]] === caller ? func[node] : NONE);
	}

	/**
	 * The functions that an inlined one is part of.
	 * @param {number} inlined
	 */
	hosts(inlined) {
		const { func, parent } = this.tree;
		return this.sumBy(node => {
			if (func[node] !== inlined)
				return NONE;
			while (this.data.functions[func[node]].kind === "inlined")
				node = parent[node];
			return func[node];
		});
	}

	/**
	 * The samples with any marked function on their stack.
	 * @param {boolean[]} marked
	 */
	under(marked) {
		const sums = this.sumBy(node => marked[this.tree.func[node]] ? 0 : NONE);
		return sums.length ? sums[0].cost : new Cost();
	}
}
