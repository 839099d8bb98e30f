// The samples over time, as bars among which a span is chosen.
import { NONE } from "./data.js";
import { count, fill, make, part } from "./dom.js";

const SPAN_HINT = "Drag, or use the arrows and Shift, to choose a span.";

/** @param {number} seconds */
function isoTime(seconds) {
	return `${new Date(1000 * Math.round(seconds)).toISOString().slice(0, -5)}Z`;
}

/**
 * Asks opserve for the same selection in another span.
 * @param {Record<string, string>} bounds
 */
function loadSpan(bounds) {
	const query = new URLSearchParams(location.search);
	for (const [name, value] of Object.entries(bounds))
		query.set(name, value.trim());
	location.search = `${query}`;
}

export function offerSpans() {
	const query = new URLSearchParams(location.search);
	const [since, until] = ["since", "until"].map(name =>
		Object.assign(/** @type {HTMLInputElement} */ (part(`#${name}`)), { value: query.get(name) || "" }));
	part("#other-span").hidden = false;
	part("#load").onclick = () => loadSpan({ since: since.value, until: until.value });
	since.onkeydown = until.onkeydown = event => {
		if (event.key === "Enter")
			part("#load").click();
	};
}

export class Timeline {
	/**
	 * @param {import("./data.js").Data} data
	 * @param {() => void} changed
	 */
	constructor(data, changed) {
		const slots = data.timeline ? data.timeline.slots : [];
		this.slots = slots;
		this.served = data.about.served;
		this.changed = changed;
		/** @type {?import("./data.js").Span} */
		this.span = null;
		/** The end of the span that stays, and the one that moves. */
		this.anchor = NONE;
		this.moving = NONE;
		this.element = part("#bars");
		this.bars = slots.map(({ start, end }, index) => {
			const bar = make("div", index && start - slots[index - 1].end > 1 ? "slot after-gap" : "slot");
			bar.id = `slot-${index}`;
			bar.setAttribute("role", "option");
			bar.style.flexGrow = `${Math.max(end - start, 1)}`;
			return bar;
		});
		if (slots.length)
			this.start();
	}

	/** @private */
	start() {
		const { element, slots } = this;
		part("#timeline").hidden = false;
		fill(element, this.bars);
		fill(part("#axis"), [slots[0].start, slots[slots.length - 1].end].map(time => make("span", "", isoTime(time))));
		element.onpointerdown = event => {
			if (event.button)
				return;
			element.setPointerCapture(event.pointerId);
			this.mark(this.barAt(event), event.shiftKey);
		};
		element.onpointermove = event => {
			this.point(this.barAt(event));
			if (element.hasPointerCapture(event.pointerId))
				this.mark(this.barAt(event), true);
		};
		element.onlostpointercapture = this.changed;
		element.onpointerleave = () => this.point(NONE);
		element.onkeydown = event => this.onKey(event);
		part("#all-time").onclick = () => {
			this.mark(NONE, false);
			this.changed();
		};
		part("#closer").onclick = () => loadSpan(this.bounds());
		this.mark(NONE, false);
		this.point(NONE);
	}

	/**
	 * A bar's height is its weight a second, in the slice's event and application.
	 * @param {import("./slice.js").Slice} slice
	 */
	show(slice) {
		const column = slice.data.timeline ? slice.data.timeline.columns[slice.event] : [];
		const sums = this.slots.map(() => ({ samples: 0, weight: 0 }));
		for (let i = 0; i < column.length; i += 4) {
			if (column[i + 1] < slice.first || column[i + 1] >= slice.end)
				continue;
			sums[column[i]].samples += column[i + 2];
			sums[column[i]].weight += column[i + 3];
		}
		const rates = this.slots.map(({ start, end }, index) => sums[index].weight / Math.max(end - start, 0.001));
		const highest = Math.max(...rates);
		this.slots.forEach(({ start, end }, index) => {
			const bar = this.bars[index], share = rates[index] ? Math.max(100 * rates[index] / highest, 3) : 0;
			bar.style.setProperty("--share", `${share}%`);
			bar.setAttribute("aria-label",
				`${isoTime(start)} to ${isoTime(end)}: ${count(sums[index].samples)} samples`);
		});
	}

	/**
	 * @private
	 * @param {PointerEvent} event
	 */
	barAt(event) {
		const index = this.bars.findIndex(bar => event.clientX < bar.getBoundingClientRect().right);
		return index < 0 ? this.bars.length - 1 : index;
	}

	/**
	 * @private
	 * @param {number} index
	 */
	point(index) {
		part("#slot").textContent = index === NONE ? SPAN_HINT : this.bars[index].getAttribute("aria-label");
	}

	/** @private */
	bounds() {
		const chosen = this.span ? this.slots.slice(this.span.first, this.span.last + 1) : this.slots;
		return {
			since: isoTime(Math.min(...chosen.map(slot => slot.start))),
			until: isoTime(Math.max(...chosen.map(slot => slot.end))),
		};
	}

	/**
	 * @private
	 * @param {number} index NONE for the whole time.
	 * @param {boolean} extending
	 */
	mark(index, extending) {
		this.anchor = extending && this.span ? this.anchor : index;
		this.moving = index;
		const first = Math.min(this.anchor, index), last = Math.max(this.anchor, index);
		this.span = index === NONE ? null : { first, last };
		const { since, until } = this.bounds();
		this.bars.forEach((bar, at) => bar.setAttribute("aria-selected", `${at >= first && at <= last}`));
		this.element.classList.toggle("chosen", !!this.span);
		this.element.setAttribute("aria-activedescendant", this.span ? this.bars[index].id : "");
		part("#span").textContent = this.span ? `since:${since} until:${until}` : "";
		part("#all-time").toggleAttribute("disabled", !this.span);
		part("#closer").hidden = !this.span || !this.served;
	}

	/**
	 * @private
	 * @param {KeyboardEvent} event
	 */
	onKey(event) {
		const last = this.bars.length - 1;
		/** @type {Record<string, number>} */
		const targets = {
			ArrowLeft: this.span ? Math.max(this.moving - 1, 0) : last, ArrowRight: Math.min(this.moving + 1, last),
			Home: 0, End: last, Escape: NONE,
		};
		if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey)
			return;
		event.preventDefault();
		this.mark(targets[event.key], event.shiftKey);
		this.changed();
		this.point(this.moving);
	}
}
