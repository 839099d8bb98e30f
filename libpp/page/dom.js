// What the views share. Strings only ever become text nodes, so a name cannot become markup.

/** @typedef {import("./cost.js").Change} Change */

const COUNTS = new Intl.NumberFormat("en");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
	const element = document.createElement(tag);
	if (className)
		element.className = className;
	element.append(...children);
	return element;
}

/**
 * For lists that may be too long to be arguments.
 * @template {HTMLElement} Parent
 * @param {Parent} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
	const fragment = document.createDocumentFragment();
	for (const child of children)
		fragment.append(child);
	parent.replaceChildren(fragment);
	return parent;
}

/** @param {string} selector Of an element in page.html. */
export function part(selector) {
	return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {number} share */
export function percent(share) {
	return `${share.toFixed(2)}%`;
}

/** @param {number} number */
export function count(number) {
	return COUNTS.format(number);
}

/**
 * @param {import("./slice.js").Slice} slice
 * @param {import("./cost.js").Cost} cost
 */
export function describeCost(slice, cost) {
	const { before, after, isNoise } = slice.change(cost);
	const now = `${count(cost.samples)} sample${cost.samples === 1 ? "" : "s"}, ${percent(after)}`;
	return slice.data.about.compares ?
		`${now}; before ${percent(before)}${isNoise ? " (within sampling noise)" : ""}` : now;
}

/** @param {number} share */
export function shareCell(share) {
	const cell = make("td", "number share", percent(share));
	cell.style.setProperty("--share", `${share}%`);
	return cell;
}

/** @param {Change} change */
export function changeCell({ before, after, isNoise }) {
	const cell = make("td", `number ${isNoise ? "noise" : after > before ? "grown" : "shrunk"}`,
		`${isNoise ? "~ " : ""}${after < before ? "-" : "+"}${Math.abs(after - before).toFixed(2)}`);
	cell.title = `From ${percent(before)} to ${percent(after)}${isNoise ? ", within sampling noise" : ""}`;
	return cell;
}

/**
 * @param {string} className
 * @param {string} text
 * @param {string} [title]
 */
export function textCell(className, text, title = text) {
	return Object.assign(make("td", className, text), { title });
}

/**
 * Rows that are one stop for Tab: the arrows move among them, and Enter or a click chooses one.
 * @param {HTMLTableRowElement[]} rows
 * @param {(index: number) => void} choose
 */
export function choosableRows(rows, choose) {
	const body = fill(make("tbody", ""), rows);
	let stop = 0;
	rows.forEach((row, index) => {
		row.tabIndex = index ? -1 : 0;
		row.onclick = () => choose(index);
		row.onfocus = () => {
			rows[stop].tabIndex = -1;
			rows[stop = index].tabIndex = 0;
		};
	});
	body.onkeydown = event => {
		/** @type {Record<string, number>} */
		const targets = { ArrowUp: stop - 1, ArrowDown: stop + 1, Home: 0, End: rows.length - 1 };
		if (event.key === "Enter" || event.key === " ")
			choose(stop);
		else if (!(event.key in targets))
			return;
		else if (rows[targets[event.key]])
			rows[targets[event.key]].focus();
		event.preventDefault();
	};
	return body;
}
