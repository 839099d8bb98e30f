// The chosen function: its figures, its callers and callees, and its code.
import { appendCode } from "./code.js";
import { NONE, fullName } from "./data.js";
import { changeCell, choosableRows, count, describeCost, make, part, shareCell, textCell } from "./dom.js";

const MAX_CALLS = 500;

/**
 * @param {string} title
 * @param {import("./slice.js").Slice} slice
 * @param {{func: number, cost: import("./cost.js").Cost}[]} calls
 * @param {(func: number) => void} choose
 */
function callList(title, slice, calls, choose) {
	const rows = calls.slice(0, MAX_CALLS).map(({ func, cost }) => make("tr", "",
		Object.assign(shareCell(slice.change(cost).after), { title: describeCost(slice, cost) }),
		slice.data.about.compares ? changeCell(slice.change(cost)) : "",
		textCell("name", fullName(slice.data.functions[func]))));
	const body = choosableRows(rows, index => {
		choose(calls[index].func);
		// The row that had the focus is gone.
		part("#detail h2").focus();
	});
	const list = make("div", "scroll", rows.length ? make("table", "", body) : make("p", "quiet", "None"));
	const extent = calls.length > MAX_CALLS ? ` ${MAX_CALLS} of ${count(calls.length)}` : ` ${calls.length || ""}`;
	list.id = title.toLowerCase();
	return make("div", "", make("h3", "", title, make("span", "quiet", extent)), list);
}

/**
 * @param {import("./slice.js").Slice} slice
 * @param {number} chosen
 * @param {(func: number) => void} choose
 */
export function showDetail(slice, chosen, choose) {
	const panel = part("#detail"), { functions, code } = slice.data;
	if (chosen === NONE) {
		panel.replaceChildren(make("p", "quiet", "No samples pass the filters."));
		return;
	}
	const func = functions[chosen], { self, total } = slice.functions[chosen];
	panel.replaceChildren(
		make("div", "",
			Object.assign(make("h2", "", fullName(func)), { tabIndex: -1 }),
			make("p", "quiet",
				`Self: ${describeCost(slice, self)} · Total: ${describeCost(slice, total)} · ${func.image}`)),
		make("div", "pair calls",
			callList("Callers", slice, slice.callers(chosen), choose),
			callList("Callees", slice, slice.callees(chosen), choose)));

	const owners = func.kind === "inlined" ? slice.hosts(chosen).map(host => host.func) : [chosen];
	const [listing] = owners.flatMap(owner => code.listings.filter(candidate => candidate.function === owner));
	if (!listing) {
		panel.append(make("p", "quiet", self.samples ?
			"The page holds code only for the hottest functions with known addresses. opannotate shows the others." :
			"It has no samples of its own, so the page does not hold its code."));
		return;
	}
	if (listing.function !== chosen)
		panel.append(make("p", "quiet", `Shown as part of ${fullName(functions[listing.function])}.`));
	if (slice.span)
		panel.append(make("p", "quiet whole", "The code's figures are of the whole time, not of the chosen span."));
	appendCode(panel, slice, listing);
}
