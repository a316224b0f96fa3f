// One process's memory over time, stacked by site, with the peak marked.

import { Chart, linearScale, linePath } from "./chart.js";
import { seriesColour } from "./colours.js";
import { formatMoment, formatValue } from "./format.js";

/** @import { Axis } from "./timeline.js" */
/** @import { Memory } from "./types.js" */
/** @typedef {{ label: string, colour?: string, bytes: number[] }} Layer */

const RESIDENT_LABEL = "resident";

/**
 * From the bottom up: the largest sites, then all the rest.
 * @param {Memory["timeline"]} timeline
 */
function siteLayers({ sites, heap_bytes, mapped_bytes }) {
    const layers = sites.map(({ name, kind, bytes }, i) => {
        return { label: name + (kind === "mapped" ? " (mapped)" : ""), colour: seriesColour(i), bytes };
    });
    const rest = heap_bytes.map((heap, i) =>
        sites.reduce((left, { bytes }) => left - bytes[i], heap + mapped_bytes[i]),
    );
    const label = sites.length ? "smaller stacks, of any site" : "heap and mapped";
    return rest.some((bytes) => bytes > 0) ? [...layers, { label, colour: "var(--rest)", bytes: rest }] : layers;
}

/**
 * @param {Memory} memory
 * @returns {[string, string][]}
 */
export function curveLegend({ timeline }) {
    /** @type {[string, string][]} */
    const entries = siteLayers(timeline).map(({ label, colour }) => [label, colour]);
    return timeline.rss_bytes.some(Boolean) ? [...entries, [RESIDENT_LABEL, "var(--resident-key)"]] : entries;
}

/**
 * The points that are on the axis. A value holds until the next point.
 * @param {Memory} memory
 * @param {number} offset_ns
 * @param {Axis} axis
 */
function pointsWithin({ timeline: { time_ns }, duration_ns }, offset_ns, { from_ns, to_ns }) {
    const all = time_ns.map((time, i) => ({
        i,
        start: offset_ns + time,
        end: offset_ns + (time_ns[i + 1] ?? duration_ns),
    }));
    return all
        .filter(({ start, end }) => start <= to_ns && (end > from_ns || start >= from_ns))
        .map(({ i, start, end }) => ({ i, start: Math.max(start, from_ns), end: Math.min(end, to_ns) }));
}

/**
 * @param {Memory} memory
 * @param {number} offset_ns Of its process's start.
 * @param {Axis} axis
 * @param {number} height
 */
export function curveChart(memory, offset_ns, axis, height) {
    const { heap_bytes, mapped_bytes, rss_bytes: resident } = memory.timeline;
    const points = pointsWithin(memory, offset_ns, axis);
    const layers = siteLayers(memory.timeline);
    const totals = points.map(({ i }) => heap_bytes[i] + mapped_bytes[i]);
    const highest = Math.max(0, ...totals);
    // The process's peak may lie between two points.
    const isWhole = axis.from_ns <= offset_ns && axis.to_ns >= offset_ns + memory.duration_ns;
    const peak = isWhole ? memory.joint_peak.bytes : highest;
    const chart = new Chart(
        `Memory over time. It peaked at ${formatValue(peak, "bytes")}.`,
        { width: axis.width, height, left: axis.left, top: 24 },
        axis.scale,
        linearScale(Math.max(peak, ...points.map(({ i }) => resident[i])), "bytes", height / 50),
    );
    /** @type {(values: number[], among?: typeof points) => [number, number][]} */
    const outline = (values, among = points) =>
        among.flatMap(({ i, start, end }) => [
            [chart.x(start), chart.y(values[i])],
            [chart.x(end), chart.y(values[i])],
        ]);
    let floor = heap_bytes.map(() => 0);
    for (const { colour, bytes } of points.length ? layers : []) {
        const ceiling = floor.map((below, i) => below + Math.max(0, bytes[i]));
        const d = `${linePath([...outline(ceiling), ...outline(floor).reverse()])}Z`;
        chart.add("path", { class: "layer", style: `fill:${colour}`, d });
        floor = ceiling;
    }
    const known = outline(
        resident,
        points.filter(({ i }) => resident[i] > 0),
    );
    if (known.length) chart.add("path", { class: "resident", d: linePath(known) });
    if (peak) chart.mark(points[totals.indexOf(highest)].start, `peak ${formatValue(peak, "bytes")}`, "peak");
    /** @type {Layer[]} */
    const series = [
        { label: RESIDENT_LABEL, bytes: resident },
        { label: "heap", bytes: heap_bytes },
        { label: "mapped", bytes: mapped_bytes },
        ...layers.toReversed(),
    ];
    for (const { i, start, end } of points) {
        const area = {
            x: chart.x(start),
            y: chart.top,
            width: Math.max(chart.x(end) - chart.x(start), 1),
            height: chart.bottom - chart.top,
        };
        chart.hotspot(area, `At ${formatMoment(start)}`, () =>
            series
                .filter(({ bytes }) => bytes[i] > 0)
                .map(({ label, bytes, colour }) => [label, formatValue(bytes[i], "bytes"), colour]),
        );
    }
    return chart;
}
