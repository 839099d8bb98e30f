// The frames of a flame graph. A frame's children are found when they are first drawn.
import { Cost } from "./cost.js";
import { NONE } from "./data.js";

/** @typedef {import("./slice.js").Slice} Slice */

export class Frame {
	/**
	 * @param {?Frame} parent
	 * @param {number} func NONE for the frame of all samples.
	 */
	constructor(parent, func) {
		this.parent = parent;
		this.func = func;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.cost = new Cost();
		/**
		 * What the children are made of: pairs of a node that names one, and the node whose samples it gets.
		 * @type {number[]}
		 */
		this.next = [];
		/** @type {?Frame[]} */
		this.children = null;
	}
}

export class Frames {
	/**
	 * @param {Slice} slice
	 * @param {boolean} inverted The sampled functions come first, and then their callers.
	 */
	constructor(slice, inverted) {
		this.slice = slice;
		this.inverted = inverted;
		this.root = new Frame(null, NONE);
		this.root.cost = slice.whole;
		for (let node = slice.first; node < slice.end; node = inverted ? node + 1 : slice.tree.end[node])
			if (!inverted || slice.self[4 * node] || slice.self[4 * node + 2])
				this.root.next.push(node, node);
	}

	/**
	 * The largest first.
	 * @param {Frame} frame
	 */
	childrenOf(frame) {
		if (frame.children)
			return frame.children;
		const { slice, inverted } = this, { tree } = slice;
		/** @type {Map<number, Frame>} */
		const children = new Map();
		for (let i = 0; i < frame.next.length; i += 2) {
			const node = frame.next[i], counted = frame.next[i + 1];
			let child = children.get(tree.func[node]);
			if (!child)
				children.set(tree.func[node], child = new Frame(frame, tree.func[node]));
			child.cost.add(inverted ? slice.self : slice.total, counted);
			if (!inverted)
				for (let callee = node + 1; callee < tree.end[node]; callee = tree.end[callee])
					child.next.push(callee, callee);
			else if (tree.parent[node] !== NONE)
				child.next.push(tree.parent[node], counted);
		}
		frame.next = [];
		frame.children = [...children.values()].filter(child => slice.reachesThreshold(child.cost))
			.sort((a, b) => slice.size(b.cost) - slice.size(a.cost));
		return frame.children;
	}

	/**
	 * Places `zoomed` and what is above it at full width, and below it the frames of at least `narrowest`, in preorder.
	 * @param {Frame} zoomed
	 * @param {number} narrowest Like the results, a part of the full width.
	 */
	layOut(zoomed, narrowest) {
		const placed = [], pending = [{ frame: zoomed, left: 0, width: 1 }], full = this.slice.size(zoomed.cost);
		for (let frame = zoomed.parent; frame; frame = frame.parent)
			placed.unshift({ frame, left: 0, width: 1 });
		for (let place = pending.pop(); place; place = pending.pop()) {
			const row = [];
			let { left } = place;
			for (const frame of this.childrenOf(place.frame)) {
				const width = this.slice.size(frame.cost) / full;
				if (width < narrowest)
					break;
				row.push({ frame, left, width });
				left += width;
			}
			placed.push(place);
			pending.push(...row.reverse());
		}
		return placed;
	}
}
