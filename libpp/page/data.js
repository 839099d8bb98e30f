// What html_data.c, html_code.c, html_timeline.c and timed_json.c write, and the call tree unpacked from it.

/**
 * @typedef {object} Data
 * @property {About} about
 * @property {Func[]} functions
 * @property {{listings: Listing[], files: SourceFile[]}} code
 * @property {{nodes: number[], columns: number[][]}} tree Each node is a depth and a function, in preorder. A column
 *     is triples of node, samples and weight. There is one an event; in a difference, the baseline's follow.
 * @property {Timed[]} timed
 * @property {?{slots: Slot[], columns: number[][]}} timeline A column is fours of slot, node, samples and weight.
 *
 * @typedef {{start: number, end: number}} Slot In seconds since 1970.
 * @typedef {{first: number, last: number}} Span Of slots.
 *
 * @typedef {{title: string, depth: number, cells: string[]}} TimedRow
 * @typedef {{title: string, headings: string[], rows: TimedRow[], leftOut: number}} Timed
 *
 * @typedef {object} About
 * @property {string[]} header
 * @property {string[]} notes
 * @property {string[]} events
 * @property {boolean} compares
 * @property {boolean} served
 * @property {number} threshold
 *
 * @typedef {object} Func
 * @property {"function" | "inlined" | "unnamed" | "application" | "truncated"} kind
 * @property {string} label
 * @property {string} [symbol] If it is not the label.
 * @property {string} image
 * @property {"user" | "kernel" | "generated"} origin
 *
 * @typedef {{function: number, file?: number, line?: number, instructions: Instruction[], heat: Heat[]}} Listing
 * @typedef {{address: string, text: ?string, file?: number, line?: number, afterGap?: boolean}} Instruction
 * @typedef {{path: string, problem: ?string, lines: Record<number, string>}} SourceFile
 *
 * @typedef {object} Heat
 * @property {number} [at] The instruction, if the address is known.
 * @property {number} [app] The application's function, unless applications were merged.
 * @property {number} event
 * @property {number} samples
 * @property {number} weight
 */

/** The parent of a root, and any other index that is absent. */
export const NONE = -1;

/** Nodes are in preorder, so a subtree is a range, and no pass needs recursion. */
export class Tree {
	/** @param {number[]} nodes */
	constructor(nodes) {
		this.size = nodes.length / 2;
		this.func = new Int32Array(this.size);
		this.parent = new Int32Array(this.size);
		/** The first node after each subtree. */
		this.end = new Int32Array(this.size).fill(this.size);
		/** @type {number[]} */
		this.roots = [];
		this.height = 0;

		/** @type {number[]} */
		const path = [];
		for (let node = 0; node < this.size; node++) {
			while (path.length > nodes[2 * node])
				this.end[/** @type {number} */ (path.pop())] = node;
			this.func[node] = nodes[2 * node + 1];
			this.parent[node] = path.length ? path[path.length - 1] : NONE;
			if (!path.length)
				this.roots.push(node);
			this.height = Math.max(this.height, path.push(node));
		}
	}
}

/** @param {string} path */
export function fileName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {Func} func */
export function fullName(func) {
	const name = func.kind === "unnamed" ? func.label : func.symbol || func.label;
	return func.kind === "inlined" ? `${name} (inlined)` : name;
}

/**
 * Marks the functions whose names hold the text, in any case, or match /a pattern/.
 * @param {Func[]} functions
 * @param {string} query
 */
export function searchFunctions(functions, query) {
	const isPattern = /^\/.+\/$/.test(query);
	const pattern = isPattern ? new RegExp(query.slice(1, -1)) : new RegExp(query.replace(/\W/g, "\\$&"), "i");
	return functions.map(func => pattern.test(func.label) || pattern.test(func.symbol || func.label));
}
