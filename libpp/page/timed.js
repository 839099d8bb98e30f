// The tables of calls and locks. They are those of the whole profile, whatever is filtered.
import { count, fill, make, part, textCell } from "./dom.js";

/** @param {import("./data.js").Timed} table */
function timedTable({ title, headings, rows, leftOut }) {
	const head = make("tr", "", make("th", "", title), ...headings.map(text => make("th", "number", text)));
	const body = fill(make("tbody", ""), rows.map(row => {
		const name = textCell("name", row.title);
		name.style.paddingLeft = `${8 + 16 * row.depth}px`;
		return make("tr", "", name, ...row.cells.map(text => make("td", "number", text)));
	}));
	const more = leftOut ? [make("p", "quiet", `opreport --calls or --locks has ${count(leftOut)} more rows.`)] : [];
	return make("section", "", make("table", "", make("thead", "", head), body), ...more);
}

/** @param {import("./data.js").Timed[]} tables */
export function showTimed(tables) {
	part("#timed").hidden = !tables.length;
	part("#timed summary").textContent = `${tables.map(table => table.title).join(", ")} (of the whole profile)`;
	fill(part("#timed div"), tables.map(timedTable));
}
