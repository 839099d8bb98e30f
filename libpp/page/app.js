// Joins the views: it holds the filters, the search and the chosen function.
import { Cost } from "./cost.js";
import { NONE, Tree, searchFunctions } from "./data.js";
import { showDetail } from "./detail.js";
import { count, describeCost, fill, make, part } from "./dom.js";
import { Flame } from "./flame.js";
import { Slice } from "./slice.js";
import { FunctionTable } from "./table.js";
import { showTimed } from "./timed.js";
import { Timeline, offerSpans } from "./timeline.js";

/** @param {import("./data.js").About} about */
function showAbout({ header, notes, compares }) {
	part("#about").hidden = !header.length;
	part("#about summary").textContent = header.find(line => line.startsWith("Recorded")) || "About this profile";
	fill(part("#about ul"), header.map(line => make("li", "", line)));
	fill(part("#notes"), notes.map(note => make("li", "", note)));
	part("main").classList.toggle("compares", compares);
	part("#graph-title").textContent = compares ? "Differential flame graph" : "Flame graph";
}

/**
 * The largest first. One that shares its file name goes by its path.
 * @param {Slice} slice
 */
function applicationOptions(slice) {
	const apps = slice.tree.roots.map(root => ({
		root, func: slice.data.functions[slice.tree.func[root]], size: slice.size(new Cost().add(slice.total, root)),
	}));
	const uses = new Map();
	for (const { func } of apps)
		uses.set(func.label, (uses.get(func.label) || 0) + 1);
	return apps.sort((a, b) => b.size - a.size)
		.map(({ root, func }) => new Option(uses.get(func.label) > 1 ? func.image : func.label, `${root}`));
}

export class App {
	/** @param {import("./data.js").Data} data */
	constructor(data) {
		this.slice = new Slice(data, new Tree(data.tree.nodes), 0, NONE);
		this.chosen = NONE;
		/** @type {?boolean[]} */
		this.matches = null;
		this.flame = new Flame(this.slice, func => this.choose(func));
		this.table = new FunctionTable(func => this.choose(func));
		this.timeline = new Timeline(data, () => this.filter());
		this.application = /** @type {HTMLSelectElement} */ (part("#application"));
		this.event = /** @type {HTMLSelectElement} */ (part("#event"));
		this.query = /** @type {HTMLInputElement} */ (part("#search"));
	}

	start() {
		const { data } = this.slice, apps = applicationOptions(this.slice);
		document.title = `${apps[0].text}${apps.length > 1 ? ` and ${apps.length - 1} more` : ""} - opscope`;
		showAbout(data.about);
		showTimed(data.timed);
		if (data.about.served)
			offerSpans();
		fill(this.application, [new Option("All", `${NONE}`, true, true), ...apps]);
		fill(this.event, data.about.events.map(name => new Option(name)));
		this.event.selectedIndex = 0;
		this.application.onchange = this.event.onchange = () => this.filter();
		this.query.oninput = () => this.search();
		document.onkeydown = event => this.onKey(event);
		this.show(this.slice);
	}

	/** @private */
	filter() {
		const { data, tree } = this.slice;
		this.show(new Slice(data, tree, this.event.selectedIndex, Number(this.application.value), this.timeline.span));
	}

	/** @param {Slice} slice */
	show(slice) {
		const { samples, baseSamples } = slice.whole;
		this.slice = slice;
		part("#total").textContent =
			`${count(samples)} samples${slice.data.about.compares ? `; before ${count(baseSamples)}` : ""}`;
		this.timeline.show(slice);
		this.flame.show(slice);
		this.search();
		const stays = this.chosen !== NONE && !slice.functions[this.chosen].total.isEmpty();
		this.choose(stays ? this.chosen : this.table.rows.length ? this.table.rows[0].func : NONE);
	}

	/** @private */
	search() {
		const { slice } = this, status = part("#matched");
		try {
			this.matches = this.query.value ? searchFunctions(slice.data.functions, this.query.value) : null;
			status.textContent = this.matches ? `Matched: ${describeCost(slice, slice.under(this.matches))}` : "";
		} catch (error) {
			if (!(error instanceof SyntaxError))
				throw error;
			this.matches = null;
			status.textContent = "The pattern is not valid";
		}
		this.flame.mark(this.matches, this.chosen);
		this.table.show(slice, this.matches);
	}

	/**
	 * @private
	 * @param {number} func
	 */
	choose(func) {
		this.chosen = func;
		this.flame.mark(this.matches, func);
		this.table.mark(func);
		showDetail(this.slice, func, other => this.choose(other));
	}

	/**
	 * @private
	 * @param {KeyboardEvent} event
	 */
	onKey(event) {
		if (event.altKey || event.ctrlKey || event.metaKey || event.target instanceof HTMLSelectElement)
			return;
		if (event.target === this.query) {
			if (event.key !== "Escape")
				return;
			this.query.value = "";
			this.query.blur();
			this.search();
		} else if (event.target instanceof HTMLInputElement) {
			return;
		} else if (event.key === "/") {
			this.query.focus();
			this.query.select();
		} else if (event.key === "i") {
			this.flame.invert();
		} else if (event.key === "Escape") {
			this.flame.reset();
		} else {
			return;
		}
		event.preventDefault();
	}
}
