// The flame graph. Only frames wide enough to see become elements, so its cost does not grow with the profile.
import { NONE, fileName, fullName } from "./data.js";
import { describeCost, fill, make, part } from "./dom.js";
import { Frames } from "./frames.js";

/** @typedef {import("./frames.js").Frame} FlameFrame */

const ROW_PIXELS = 19, NARROWEST_PIXELS = 2, LABEL_PIXELS = 26, MAX_FRAMES = 4000, TRUNK_SHARE = 0.8;
const HUES = { user: 18, kernel: 195, generated: 100 };
const KEYS_HINT = "Click or Enter zooms, the arrows move, Backspace zooms out, Escape resets.";

/**
 * The colours of libpp/format/svg.c.
 * @param {import("./data.js").Func | undefined} func
 * @param {?import("./cost.js").Change} change
 */
function colourOf(func, change) {
	if (change && !change.isNoise) {
		const strength = Math.abs(change.after - change.before) / Math.max(change.after, change.before);
		return `hsl(${change.after > change.before ? 5 : 212},85%,${Math.round(88 - 24 * strength)}%)`;
	}
	const shade = func ? [...func.label].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 65521, 0) % 16 : 0;
	if (change || !func || (func.kind !== "function" && func.kind !== "inlined"))
		return `hsl(0,0%,${84 + (shade >> 2)}%)`;
	return `hsl(${HUES[func.origin] + 2 * shade},80%,${func.kind === "inlined" ? 80 : 68}%)`;
}

/** @param {boolean} compares */
function legendOf(compares) {
	const entries = compares ?
		{ "grown": "5,85%,70%", "shrunk": "212,85%,70%", "within sampling noise": "0,0%,85%" } :
		{ user: "30,80%,68%", inlined: "30,80%,80%", kernel: "208,80%,68%", generated: "112,80%,68%" };
	return Object.entries(entries).map(([name, colour]) => {
		const swatch = make("span", "swatch", name);
		swatch.style.setProperty("--fill", `hsl(${colour})`);
		return swatch;
	});
}

export class Flame {
	/**
	 * @param {import("./slice.js").Slice} slice
	 * @param {(func: number) => void} choose
	 */
	constructor(slice, choose) {
		this.choose = choose;
		this.element = part("#flame");
		this.frames = new Frames(slice, false);
		this.zoomed = this.frames.root;
		/** The frame that Tab stops at. */
		this.current = this.zoomed;
		/** @type {Map<FlameFrame, HTMLElement>} */
		this.drawn = new Map();
		/** @type {?boolean[]} */
		this.matches = null;
		this.chosen = NONE;

		fill(part("#legend"), legendOf(slice.data.about.compares));
		part("#flame-view").style.setProperty("--rows", `${slice.tree.height + 1}`);
		part("#invert").onclick = () => this.invert();
		part("#reset").onclick = () => this.reset();
		this.element.onkeydown = event => this.onKey(event);
		this.element.onmouseleave = () => this.point(null);
		window.addEventListener("resize", () => this.draw());
	}

	/**
	 * @param {import("./slice.js").Slice} slice
	 * @param {boolean} [inverted]
	 */
	show(slice, inverted = this.frames.inverted) {
		this.frames = new Frames(slice, inverted);
		part("#invert").setAttribute("aria-pressed", `${inverted}`);
		this.reset();
	}

	invert() {
		this.show(this.frames.slice, !this.frames.inverted);
	}

	reset() {
		const view = part("#flame-view");
		this.zoom(this.frames.root);
		// Start-up code can fill the view with frames that all samples share; the first fork is what to look at.
		const trunk = this.frames.layOut(this.zoomed, TRUNK_SHARE).length * ROW_PIXELS;
		view.scrollTop = trunk > view.clientHeight / 2 ? trunk - 3 * ROW_PIXELS : 0;
	}

	/** @param {FlameFrame} frame */
	zoom(frame) {
		this.zoomed = this.current = frame;
		part("#reset").toggleAttribute("disabled", !frame.parent);
		this.draw();
	}

	/**
	 * @param {?boolean[]} matches
	 * @param {number} chosen
	 */
	mark(matches, chosen) {
		this.matches = matches;
		this.chosen = chosen;
		for (const [{ func }, element] of this.drawn) {
			element.classList.toggle("match", Boolean(matches && matches[func]));
			element.setAttribute("aria-selected", `${func !== NONE && func === chosen}`);
		}
	}

	/** @private */
	draw() {
		const hadFocus = this.element.contains(document.activeElement), pixels = this.element.clientWidth || 1;
		let narrowest = NARROWEST_PIXELS / pixels, places = this.frames.layOut(this.zoomed, narrowest);
		while (places.length > MAX_FRAMES && narrowest < 0.02)
			places = this.frames.layOut(this.zoomed, narrowest *= 1.5);

		this.drawn = new Map(places.map(({ frame, left, width }) =>
			[frame, this.drawFrame(frame, left, width, width * pixels < LABEL_PIXELS)]));
		fill(this.element, [...this.drawn.values()]);
		this.element.style.setProperty("--rows", `${places.reduce((n, { frame }) => Math.max(n, frame.depth), 0) + 1}`);
		this.mark(this.matches, this.chosen);
		this.point(null);
		this.moveTo(this.drawn.has(this.current) ? this.current : this.zoomed, hadFocus);
	}

	/**
	 * @private
	 * @param {FlameFrame} frame
	 * @param {number} left
	 * @param {number} width
	 * @param {boolean} isNarrow Text is most of the cost of a frame, and here none could be read.
	 */
	drawFrame(frame, left, width, isNarrow) {
		const { slice } = this.frames, func = slice.data.functions[frame.func], label = func ? func.label : "all";
		const element = make("div", frame.depth < this.zoomed.depth ? "frame outside" : "frame", isNarrow ? "" : label);
		const colour = colourOf(func, slice.data.about.compares ? slice.change(frame.cost) : null);
		element.style.cssText =
			`top:${frame.depth * ROW_PIXELS}px;left:${100 * left}%;width:${100 * width}%;--fill:${colour}`;
		element.tabIndex = -1;
		element.setAttribute("role", "treeitem");
		element.setAttribute("aria-level", `${frame.depth + 1}`);
		element.setAttribute("aria-label", label);
		element.onclick = () => this.open(frame);
		element.onmouseenter = element.onfocus = () => element.title = this.point(frame);
		return element;
	}

	/**
	 * Shows a frame's figures under the graph, and returns them.
	 * @private
	 * @param {?FlameFrame} frame
	 */
	point(frame) {
		let text = KEYS_HINT;
		if (frame) {
			const { slice } = this.frames, func = slice.data.functions[frame.func];
			const name = !func ? "all" : func.kind === "application" ? func.image :
				func.kind === "truncated" ? func.label : `${fullName(func)} in ${fileName(func.image)}`;
			text = `${name}: ${describeCost(slice, frame.cost)}`;
		}
		return part("#pointed").textContent = text;
	}

	/**
	 * @private
	 * @param {FlameFrame} frame
	 */
	open(frame) {
		const func = this.frames.slice.data.functions[frame.func];
		this.zoom(frame);
		if (func && func.kind !== "application")
			this.choose(frame.func);
	}

	/**
	 * @private
	 * @param {FlameFrame} frame
	 * @param {boolean} focuses
	 */
	moveTo(frame, focuses) {
		const from = this.drawn.get(this.current), to = this.drawn.get(frame);
		if (!to)
			return;
		if (from)
			from.tabIndex = -1;
		this.current = frame;
		to.tabIndex = 0;
		if (focuses)
			to.focus();
	}

	/**
	 * @private
	 * @param {KeyboardEvent} event
	 */
	onKey(event) {
		const { current } = this;
		const row = [...this.drawn.keys()].filter(frame => frame.depth === current.depth), at = row.indexOf(current);
		/** @type {Record<string, ?FlameFrame | undefined>} */
		const targets = {
			ArrowUp: current.parent,
			ArrowDown: this.frames.childrenOf(current).find(child => this.drawn.has(child)),
			ArrowLeft: row[at - 1],
			ArrowRight: row[at + 1],
		};
		if (event.altKey || event.ctrlKey || event.metaKey)
			return;
		if (event.key === "Enter" || event.key === " ")
			this.open(current);
		else if (event.key === "Backspace")
			this.zoom(this.zoomed.parent || this.zoomed);
		else if (event.key in targets)
			this.moveTo(targets[event.key] || current, true);
		else
			return;
		event.preventDefault();
	}
}
