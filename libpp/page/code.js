// A function's source and assembly side by side, with each line's share of the function's samples.
import { NONE, fileName } from "./data.js";
import { count, fill, make, percent, textCell } from "./dom.js";

/**
 * @typedef {import("./data.js").Listing} CodeListing
 * @typedef {{samples: number, weight: number}} Tally
 * @typedef {{element: HTMLElement, place: string, weight: number}} CodeRow Rows of one source line share a place.
 */

/** As many as libpp/format/html_code.c quotes. */
const LINES_AROUND = 3;

/**
 * @param {Tally} sum
 * @param {Tally} more
 */
function addTally(sum, more) {
	sum.samples += more.samples;
	sum.weight += more.weight;
}

/**
 * @param {import("./slice.js").Slice} slice
 * @param {CodeListing} listing
 */
function tallyInstructions(slice, listing) {
	const app = slice.root === NONE ? NONE : slice.tree.func[slice.root];
	const tallies = listing.instructions.map(() => ({ samples: 0, weight: 0 })), whole = { samples: 0, weight: 0 };
	for (const heat of listing.heat) {
		if (heat.event !== slice.event || (app !== NONE && heat.app !== undefined && heat.app !== app))
			continue;
		addTally(whole, heat);
		if (heat.at !== undefined)
			addTally(tallies[heat.at], heat);
	}
	return { tallies, whole };
}

/**
 * @param {Tally | undefined} tally
 * @param {Tally} whole
 * @param {string} place
 * @param {string} position
 * @param {string} text
 * @returns {CodeRow}
 */
function codeRow(tally, whole, place, position, text) {
	const { samples, weight } = tally || { samples: 0, weight: 0 };
	const share = samples ?
		textCell("number", percent(100 * weight / whole.weight), `${count(samples)} samples`) : make("td", "");
	const element = make("tr", samples ? "hot" : "", share, make("td", "number quiet", position), make("td", "", text));
	return { element, place, weight };
}

/**
 * @param {string} className
 * @param {string} text
 * @param {string} [title]
 * @returns {CodeRow}
 */
function captionRow(className, text, title) {
	const cell = Object.assign(textCell("", text, title), { colSpan: 3 });
	return { element: make("tr", className, cell), place: "", weight: 0 };
}

/**
 * The function's own file comes first, then those of inlined code.
 * @param {import("./data.js").SourceFile[]} files
 * @param {CodeListing} listing
 * @param {Tally[]} tallies
 * @param {Tally} whole
 */
function sourceRows(files, listing, tallies, whole) {
	/** @type {Map<number, Map<number, Tally>>} */
	const byFile = new Map();
	[listing, ...listing.instructions].forEach(({ file, line }, index) => {
		if (file === undefined || line === undefined)
			return;
		const lines = byFile.get(file) || new Map(), sum = lines.get(line) || { samples: 0, weight: 0 };
		if (index)
			addTally(sum, tallies[index - 1]);
		byFile.set(file, lines.set(line, sum));
	});

	const rows = [];
	for (const [file, sums] of byFile) {
		const { path, problem, lines } = files[file];
		const numbers = new Set([...sums].filter(([, sum]) => sum.samples).map(([line]) => line));
		for (const line of sums.keys())
			for (let near = line - LINES_AROUND; near <= line + LINES_AROUND; near++)
				if (near in lines)
					numbers.add(near);
		if (numbers.size)
			rows.push(captionRow("file", problem ? `${path}: ${problem}` : fileName(path), path));
		[...numbers].sort((a, b) => a - b).forEach((line, index) => {
			if (index && !problem && !numbers.has(line - 1))
				rows.push(captionRow("quiet", "⋯"));
			rows.push(codeRow(sums.get(line), whole, `${file}:${line}`, `${line}`, lines[line] || ""));
		});
	}
	return rows;
}

/**
 * @param {CodeListing} listing
 * @param {Tally[]} tallies
 * @param {Tally} whole
 */
function assemblyRows(listing, tallies, whole) {
	return listing.instructions.flatMap(({ address, text, file, line, afterGap }, index) => [
		...afterGap ? [captionRow("quiet", "⋯")] : [],
		codeRow(tallies[index], whole, line ? `${file}:${line}` : "", address.slice(2), text || "(no code)"),
	]);
}

/** @param {CodeRow[]} rows */
function hottestOf(rows) {
	return rows.reduce((best, row) => row.weight > best.weight ? row : best, rows[0]);
}

/** @param {CodeRow | undefined} row */
function centre(row) {
	const pane = row && row.element.closest(".scroll");
	if (row && pane)
		pane.scrollTop = row.element.offsetTop - (pane.clientHeight - row.element.offsetHeight) / 2;
}

/**
 * @param {string} title
 * @param {CodeRow[]} rows
 * @param {CodeRow[]} others Those of the pane beside it.
 */
function codePane(title, rows, others) {
	const hottest = hottestOf(rows), pane = make("div", "scroll");
	for (const { element, place, weight } of rows) {
		if (weight)
			element.style.setProperty("--strength", `${0.08 + 0.5 * weight / hottest.weight}`);
		element.onclick = () => {
			for (const row of [...rows, ...others])
				row.element.classList.toggle("linked", place ? row.place === place : row.element === element);
			centre(hottestOf(others.filter(row => place && row.place === place)));
		};
	}
	const hot = rows.filter(row => row.weight).sort((a, b) => b.weight - a.weight);
	let visits = 0;
	pane.onkeydown = event => {
		if (event.key !== "Enter" || !hot.length)
			return;
		const row = hot[visits++ % hot.length];
		row.element.click();
		centre(row);
	};
	pane.id = title.toLowerCase();
	pane.tabIndex = 0;
	pane.setAttribute("role", "group");
	pane.setAttribute("aria-label", title);
	pane.append(rows.length ? make("table", "", fill(make("tbody", ""), rows.map(row => row.element))) :
		make("p", "quiet", "No line information. Build with -g, or install the debug files."));
	return make("div", "", Object.assign(make("h3", "", title), { title: "Enter visits the hot lines" }), pane);
}

/**
 * Appends both panes, each scrolled to its hottest line.
 * @param {HTMLElement} parent
 * @param {import("./slice.js").Slice} slice
 * @param {CodeListing} listing
 */
export function appendCode(parent, slice, listing) {
	const { tallies, whole } = tallyInstructions(slice, listing);
	const source = sourceRows(slice.data.code.files, listing, tallies, whole);
	const assembly = assemblyRows(listing, tallies, whole);
	if (slice.root !== NONE && listing.heat.some(heat => heat.app === undefined))
		parent.append(make("p", "quiet", "With --merge=lib, the code shows the samples of all applications."));
	parent.append(
		make("div", "pair code", codePane("Source", source, assembly), codePane("Assembly", assembly, source)));
	centre(hottestOf(source));
	centre(hottestOf(assembly));
}
