// The sortable table of functions.
import { NONE, fileName, fullName } from "./data.js";
import { changeCell, choosableRows, count, make, part, shareCell, textCell } from "./dom.js";

/**
 * @typedef {import("./slice.js").FunctionCost} Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"number" | "text" | "image"} kind
 * @property {(row: Row) => number | string} key
 * @property {(row: Row) => HTMLElement} cell
 */

const ROWS_AT_ONCE = 200;

/**
 * @param {import("./slice.js").Slice} slice
 * @returns {Column[]}
 */
function columnsOf(slice) {
	const { functions, about } = slice.data;
	/** @type {(title: string, figure: "self" | "total") => Column} */
	const share = (title, figure) => ({
		title, kind: "number", key: row => row[figure].weight, cell: row => shareCell(slice.change(row[figure]).after),
	});
	/** @type {(title: string, figure: "self" | "total") => Column} */
	const change = (title, figure) => ({
		title,
		kind: "number",
		key: row => {
			const { before, after } = slice.change(row[figure]);
			return after - before;
		},
		cell: row => changeCell(slice.change(row[figure])),
	});
	/** @type {Column} */
	const samples = {
		title: "Samples",
		kind: "number",
		key: row => row.self.samples,
		cell: row => make("td", "number quiet", count(row.self.samples)),
	};
	return [
		...about.compares ?
			[share("Self", "self"), change("Δ self", "self"), share("Total", "total"), change("Δ total", "total")] :
			[share("Self", "self"), samples, share("Total", "total")],
		{
			title: "Function",
			kind: "text",
			key: row => fullName(functions[row.func]).toLowerCase(),
			cell: row => textCell("name", fullName(functions[row.func])),
		},
		{
			title: "Image",
			kind: "image",
			key: row => fileName(functions[row.func].image),
			cell: row => textCell("quiet", fileName(functions[row.func].image), functions[row.func].image),
		},
	];
}

export class FunctionTable {
	/** @param {(func: number) => void} choose */
	constructor(choose) {
		this.choose = choose;
		/** @type {Column[]} */
		this.columns = [];
		/** @type {Row[]} */
		this.rows = [];
		/** @type {HTMLTableRowElement[]} */
		this.drawn = [];
		this.sortedBy = 0;
		this.descends = true;
		this.chosen = NONE;
	}

	/**
	 * @param {import("./slice.js").Slice} slice
	 * @param {?boolean[]} matches
	 */
	show(slice, matches) {
		this.columns = columnsOf(slice);
		this.rows = slice.functions.filter(({ func, total }) => slice.data.functions[func].kind !== "application" &&
			(!matches || matches[func]) && slice.reachesThreshold(total));
		this.sort();
	}

	/** @param {number} chosen */
	mark(chosen) {
		this.chosen = chosen;
		this.drawn.forEach((row, index) => row.setAttribute("aria-current", `${this.rows[index].func === chosen}`));
	}

	/** @private */
	sort() {
		const { key } = this.columns[this.sortedBy], sign = this.descends ? -1 : 1;
		this.rows = this.rows.map(row => ({ row, value: key(row) }))
			.sort((a, b) => a.value === b.value ?
				b.row.total.weight - a.row.total.weight : a.value < b.value ? -sign : sign)
			.map(({ row }) => row);
		this.draw(ROWS_AT_ONCE);
		part("#functions").scrollTop = 0;
	}

	/**
	 * @private
	 * @param {Column} column
	 * @param {number} index
	 */
	heading(column, index) {
		const button = make("button", "", column.title), cell = make("th", column.kind, button);
		if (index === this.sortedBy)
			cell.setAttribute("aria-sort", this.descends ? "descending" : "ascending");
		button.onclick = () => {
			this.descends = index === this.sortedBy ? !this.descends : column.kind === "number";
			this.sortedBy = index;
			this.sort();
			part("#functions [aria-sort] button").focus();
		};
		return cell;
	}

	/**
	 * @private
	 * @param {number} limit
	 */
	draw(limit) {
		const head = make("thead", "", make("tr", "", ...this.columns.map((column, i) => this.heading(column, i))));
		const more = make("button", "", `Show more (${count(this.rows.length - limit)} left)`);
		this.drawn = this.rows.slice(0, limit).map(row => make("tr", "", ...this.columns.map(({ cell }) => cell(row))));
		more.onclick = () => {
			this.draw(2 * limit);
			this.drawn[limit].focus();
		};
		part("#functions").replaceChildren(
			make("table", "", head, choosableRows(this.drawn, index => this.choose(this.rows[index].func))),
			!this.rows.length ? make("p", "quiet", "No function matches.") : this.rows.length > limit ? more : "");
		this.mark(this.chosen);
	}
}
