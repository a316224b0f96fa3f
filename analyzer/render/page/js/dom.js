// Building blocks of every view. Strings only ever become text nodes, so a profiled name cannot be markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {[label: string, value: string, colour?: string]} Figure */
/** @typedef {[value: string, text: string]} Choice */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function is a listener for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") element.addEventListener(name, value);
        else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : `${value}`);
    }
    for (const child of children) if (child) element.append(child);
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
    return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
    return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id An element that page.html has. */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
    return html("section", { class: "card" }, title && html("h2", {}, title), ...children);
}

/**
 * A card's title, with a link to its flame graph.
 * @param {string} title
 * @param {string} href
 * @param {string} [remark]
 */
export function cardHeader(title, href, remark) {
    const heading = html("h2", {}, title, remark && html("small", { class: "wide-only" }, remark));
    return html("header", {}, heading, html("a", { href }, "Flame graph"));
}

/** @param {Child[]} children */
export function note(...children) {
    return html("p", { class: "note" }, ...children);
}

/**
 * For figures that do not follow the choice of a thread or a stretch.
 * @param {{ isPart: boolean }} scope
 */
export function wholeRunNote({ isPart }) {
    return isPart && note("Of all threads and the whole run.");
}

/**
 * What a view shows when it has no data.
 * @param {string} title
 * @param {string} advice
 * @param {string} [command]
 */
export function emptyState(title, advice, command) {
    return html(
        "section",
        { class: "card empty" },
        html("h2", {}, title),
        note(advice),
        command && html("pre", {}, command),
    );
}

/** @param {string} event */
export function recordCommand(event) {
    return `analyzer run --events +${event} -- ./program`;
}

/** @param {string} colour */
export function swatch(colour) {
    return html("i", { style: `background:${colour}` });
}

/** @param {[label: string, colour: string][]} entries */
export function legend(entries) {
    const items = entries.map(([label, colour]) => html("li", {}, colour && swatch(colour), label));
    return html("ul", { class: "legend" }, ...items);
}

/** @param {Figure[]} entries */
export function figures(entries) {
    const items = entries.map(([label, value, colour]) =>
        html("div", {}, html("dt", {}, colour && swatch(colour), label), html("dd", {}, value)),
    );
    return html("dl", { class: "figures" }, ...items);
}

/**
 * @param {string} id
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string} chosen
 * @param {(value: string) => void} change
 */
export function picker(id, label, choices, chosen, change) {
    const options = choices.map(([value, text]) => html("option", { value, selected: value === chosen }, text));
    const select = html("select", { id }, ...options);
    select.addEventListener("change", () => change(select.value));
    return html("label", { class: "picker" }, html("span", {}, label), select);
}

/** @type {Map<string, number>} How many items of each list the reader has asked for. */
const shownCounts = new Map();

/**
 * Fills `list` a page at a time, and returns the button that adds the next.
 * @template Item
 * @param {string} name By which its length is remembered.
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {(item: Item) => Node} draw
 * @param {number} pageSize
 */
export function pagedList(name, list, items, draw, pageSize) {
    const more = html("button", { class: "more", click: addPage });
    function show() {
        list.append(...items.slice(list.childElementCount, shownCounts.get(name) ?? pageSize).map(draw));
        const left = items.length - list.childElementCount;
        more.hidden = left === 0;
        more.textContent = `Show more (${left.toLocaleString("en-US")} left)`;
    }
    function addPage() {
        const first = list.childElementCount;
        shownCounts.set(name, 2 * first);
        show();
        if (more.hidden) focusInside(list.children[first]);
    }
    show();
    return more;
}

/**
 * For when the control that had the focus has gone.
 * @param {Element} element
 */
export function focusInside(element) {
    const control = element.querySelector("a, summary, [tabindex]");
    if (!control) element.setAttribute("tabindex", "-1");
    /** @type {HTMLElement} */ (control ?? element).focus({ preventScroll: true });
}

/**
 * Shows the tooltip beside the pointer, inside the window.
 * @param {{ clientX: number, clientY: number }} event
 * @param {string} title
 * @param {Figure[]} rows
 * @param {string} [detail]
 */
export function showTip(event, title, rows, detail) {
    const tip = byId("tip");
    tip.replaceChildren(html("strong", {}, title), detail ? note(detail) : "", figures(rows));
    tip.hidden = false;
    const gap = 14;
    const left = Math.min(event.clientX + gap, document.documentElement.clientWidth - tip.offsetWidth - gap);
    const fitsBelow = event.clientY + tip.offsetHeight + 2 * gap < innerHeight;
    tip.style.left = `${Math.max(0, left)}px`;
    tip.style.top = `${Math.max(0, fitsBelow ? event.clientY + gap : event.clientY - gap - tip.offsetHeight)}px`;
}

/** @param {Element} element */
export function footOf(element) {
    const { left, bottom } = element.getBoundingClientRect();
    return { clientX: left, clientY: bottom };
}

/**
 * The attributes of an element that has a tooltip, for the pointer and the keyboard alike.
 * @param {string} title
 * @param {Figure[]} rows
 * @returns {Attributes}
 */
export function withTip(title, rows) {
    return {
        tabindex: 0,
        mousemove: (event) => showTip(event, title, rows),
        keyup: (event) => showTip(footOf(event.target), title, rows),
        mouseleave: hideTip,
        blur: hideTip,
    };
}

export function hideTip() {
    byId("tip").hidden = true;
}
