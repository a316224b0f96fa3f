// Scales, axes and marks for the charts, which are SVG drawn at the size that they are shown.

import { hideTip, svg } from "./dom.js";
import { formatTick } from "./format.js";

/** @import { Unit } from "./format.js" */

/**
 * @typedef {object} Scale
 * @property {(value: number) => number} fraction Where a value lies, from 0 to 1.
 * @property {[value: number, label: string][]} ticks
 */

/**
 * From zero to `max`, or on to the next tick if `roundUp`.
 * @param {number} max
 * @param {Unit} unit
 * @param {number} tickCount
 * @returns {Scale}
 */
export function linearScale(max, unit, tickCount, roundUp = true) {
    const rough = Math.max(max / tickCount, 1);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const round = [1, 2, 5, 10].map((digit) => digit * decade).find((size) => size >= rough) ?? decade;
    const step = unit === "bytes" ? 2 ** Math.ceil(Math.log2(rough)) : round;
    const end = Math.max(roundUp ? Math.ceil(max / step) * step : max, 1);
    const values = Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step);
    return { fraction: (value) => value / end, ticks: values.map((value) => [value, formatTick(value, unit)]) };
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
        this.element = svg("svg", { class: "chart", width, height, role: "img", "aria-label": label });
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
     * An area that shows a tooltip.
     * @param {{ x: number, y: number, width: number, height: number }} area
     * @param {(event: MouseEvent) => void} mousemove
     * @param {string} [kind] A class.
     */
    hotspot(area, mousemove, kind = "") {
        this.add("rect", { class: `hotspot ${kind}`, ...area, mousemove, mouseleave: hideTip });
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
