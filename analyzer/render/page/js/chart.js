// Scales, axes and marks for the charts, which are SVG drawn at the size that they are shown.

import { footOf, hideTip, showTip, svg } from "./dom.js";
import { formatMoment, formatTick } from "./format.js";

/** @import { Figure } from "./dom.js" */
/** @import { Unit } from "./format.js" */

/**
 * @typedef {object} Scale
 * @property {(value: number) => number} fraction Where a value lies, from 0 to 1.
 * @property {[value: number, label: string][]} ticks
 */

/** @param {number} rough The least distance between ticks. */
function roundStep(rough) {
    const decade = 10 ** Math.floor(Math.log10(rough));
    return [1, 2, 5, 10].map((digit) => digit * decade).find((size) => size >= rough) ?? decade;
}

/**
 * From zero to the first tick past `max`.
 * @param {number} max
 * @param {Unit} unit
 * @param {number} tickCount
 * @returns {Scale}
 */
export function linearScale(max, unit, tickCount) {
    const rough = Math.max(max / tickCount, 1);
    const step = unit === "bytes" ? 2 ** Math.ceil(Math.log2(rough)) : roundStep(rough);
    const end = Math.max(Math.ceil(max / step) * step, 1);
    const values = Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step);
    return { fraction: (value) => value / end, ticks: values.map((value) => [value, formatTick(value, unit)]) };
}

/**
 * @param {number} from_ns
 * @param {number} to_ns
 * @param {number} tickCount
 * @returns {Scale}
 */
export function timeScale(from_ns, to_ns, tickCount) {
    const span = Math.max(to_ns - from_ns, 1);
    const step = roundStep(Math.max(span / tickCount, 1e6));
    const first = Math.ceil(from_ns / step);
    const values = Array.from({ length: Math.floor(to_ns / step) - first + 1 }, (_, i) => (first + i) * step);
    return { fraction: (ns) => (ns - from_ns) / span, ticks: values.map((ns) => [ns, formatMoment(ns)]) };
}

/**
 * Ticks are powers of two for sizes, and of ten otherwise.
 * @param {number} min
 * @param {number} max
 * @param {Unit} unit
 * @param {number} tickCount
 * @returns {Scale}
 */
export function logScale(min, max, unit, tickCount) {
    const [base, log] = unit === "bytes" ? [2, Math.log2] : [10, Math.log10];
    const first = Math.floor(log(Math.max(min, 1)));
    const last = Math.max(Math.ceil(log(max)), first + 1);
    const stride = Math.ceil((last - first) / tickCount);
    const powers = Array.from({ length: last - first + 1 }, (_, i) => first + i).filter(
        (power) => power % stride === 0,
    );
    return {
        fraction: (value) => (log(Math.max(value, 1)) - first) / (last - first),
        ticks: powers.map((power) => [base ** power, formatTick(base ** power, unit)]),
    };
}

/** @param {[x: number, y: number][]} points */
export function linePath(points) {
    return `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;
}

export class Chart {
    /**
     * @param {string} label For screen readers.
     * @param {{ width: number, height: number, left?: number, top?: number }} size
     * @param {Scale} horizontal
     * @param {Scale} vertical
     */
    constructor(label, { width, height, left = 66, top = 36 }, horizontal, vertical) {
        this.left = left;
        this.right = width - 24;
        this.top = top;
        this.bottom = height - 24;
        this.horizontal = horizontal;
        this.vertical = vertical;
        this.element = svg("svg", {
            class: "chart",
            width,
            height,
            role: "application",
            tabindex: 0,
            "aria-label": label,
            blur: hideTip,
        });
        /** @type {{ element: Element, explain: (at: { clientX: number, clientY: number }) => void }[]} */
        this.hotspots = [];
        this.element.addEventListener("keydown", (event) => this.press(event));
        for (const [value, text] of vertical.ticks) {
            this.add("path", { class: "grid", d: `M${left} ${Math.round(this.y(value)) + 0.5}H${this.right}` });
            this.add("text", { x: left - 8, y: this.y(value) + 4, "text-anchor": "end" }, text);
        }
        for (const [value, text] of horizontal.ticks) {
            const from = vertical.ticks.length ? this.bottom : this.top;
            this.add("path", { class: "grid", d: `M${Math.round(this.x(value)) + 0.5} ${from}V${this.bottom + 5}` });
            this.add("text", { x: this.x(value), y: height - 5, "text-anchor": "middle" }, text);
        }
    }

    /** @param {number} value */
    x(value) {
        return this.left + this.horizontal.fraction(value) * (this.right - this.left);
    }

    /** @param {number} value */
    y(value) {
        return this.bottom - this.vertical.fraction(value) * (this.bottom - this.top);
    }

    /** @type {typeof svg} */
    add = (tag, attributes, ...children) => this.element.appendChild(svg(tag, attributes, ...children));

    /**
     * An area that shows a tooltip. The arrow keys step through them.
     * @param {{ x: number, y: number, width: number, height: number }} area
     * @param {string} title
     * @param {() => Figure[]} rows
     */
    hotspot(area, title, rows) {
        const explain = (/** @type {{ clientX: number, clientY: number }} */ at) => showTip(at, title, rows());
        const element = this.add("rect", { class: "hotspot", ...area, mousemove: explain, mouseleave: hideTip });
        this.hotspots.push({ element, explain });
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
        const at = this.hotspots.findIndex(({ element }) => element.classList.contains("lit"));
        const next = step && this.hotspots[at < 0 ? 0 : at + step];
        if (!next) return;
        this.hotspots[at]?.element.classList.remove("lit");
        next.element.classList.add("lit");
        next.explain(footOf(next.element));
        event.preventDefault();
    }

    /**
     * A labelled vertical line. Marks that may be close together go on different `row`s, the leftmost on row 0.
     * @param {number} value
     * @param {string} label
     * @param {string} kind A class.
     */
    mark(value, label, kind, row = 0) {
        const x = this.x(value);
        const y = this.top - 8 - 14 * row;
        const roomOnLeft = x > 7 * label.length + 10;
        this.add("path", { class: `mark ${kind}`, d: `M${x} ${y - 9}V${this.bottom}` });
        this.add(
            "text",
            { class: kind, x: x + (roomOnLeft ? -5 : 5), y, "text-anchor": roomOnLeft ? "end" : "start" },
            label,
        );
    }
}
