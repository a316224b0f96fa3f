// One process's memory over time, stacked by site, with the peak marked.

import { Chart, linearScale, linePath } from "./chart.js";
import { seriesColour } from "./colours.js";
import { showTip } from "./dom.js";
import { briefName, formatValue } from "./format.js";

/** @import { Memory } from "./types.js" */
/** @typedef {{ label: string, colour: string, bytes: number[] }} Layer */

const TIMELINE_HEIGHT = 300;
const RESIDENT_LABEL = "resident";

/**
 * From the bottom up: the largest sites, then all the rest.
 * @param {Memory["timeline"]} timeline
 * @returns {Layer[]}
 */
function siteLayers({ sites, heap_bytes, mapped_bytes }) {
    const layers = sites.map(({ name, kind, bytes }, i) => {
        return { label: briefName(name) + (kind === "mapped" ? " (mapped)" : ""), colour: seriesColour(i), bytes };
    });
    const rest = heap_bytes.map((heap, i) =>
        sites.reduce((left, { bytes }) => left - bytes[i], heap + mapped_bytes[i]),
    );
    const other = {
        label: sites.length ? "smaller stacks, of any site" : "heap and mapped",
        colour: "var(--rest)",
        bytes: rest,
    };
    return rest.some((bytes) => bytes > 0) ? [...layers, other] : layers;
}

/**
 * What the program would have had in RAM by itself; 0 where that is not known.
 * @param {Memory["timeline"]} timeline
 */
function residentBytes({ rss_bytes, profiler_bytes }) {
    return rss_bytes.map((bytes, i) => Math.max(0, bytes - profiler_bytes[i]));
}

/**
 * @param {Memory} memory
 * @returns {[string, string][]}
 */
export function timelineLegend({ timeline }) {
    /** @type {[string, string][]} */
    const entries = siteLayers(timeline).map(({ label, colour }) => [label, colour]);
    return timeline.rss_bytes.some(Boolean) ? [...entries, [RESIDENT_LABEL, "var(--resident-key)"]] : entries;
}

/**
 * A value holds until the next point.
 * @param {Chart} chart
 * @param {number[]} times
 * @param {number[]} values
 * @returns {[number, number][]}
 */
function stepPoints(chart, times, values) {
    return values.flatMap((value, i) => [
        [chart.x(times[i]), chart.y(value)],
        [i + 1 < times.length ? chart.x(times[i + 1]) : chart.right, chart.y(value)],
    ]);
}

/**
 * @param {Chart} chart
 * @param {Memory["timeline"]} timeline
 * @param {Layer[]} layers
 * @param {number[]} resident
 */
function addCrosshair(chart, { time_ns, heap_bytes, mapped_bytes }, layers, resident) {
    const line = chart.add("path", { class: "crosshair" });
    const area = { x: chart.left, y: chart.top, width: chart.right - chart.left, height: chart.bottom - chart.top };
    const follow = (/** @type {MouseEvent} */ event) => {
        const x = event.clientX - chart.element.getBoundingClientRect().left;
        const point = Math.max(
            0,
            time_ns.findLastIndex((time) => chart.x(time) <= x),
        );
        const totals = [
            { label: RESIDENT_LABEL, bytes: resident, colour: undefined },
            { label: "heap", bytes: heap_bytes, colour: undefined },
            { label: "mapped", bytes: mapped_bytes, colour: undefined },
        ];
        const rows = [...totals, ...layers.toReversed()].filter(({ bytes }) => bytes[point] > 0);
        line.setAttribute("d", `M${x} ${chart.top}V${chart.bottom}`);
        showTip(
            event,
            `At ${formatValue(time_ns[point], "ns")}`,
            rows.map(({ label, bytes, colour }) => [label, formatValue(bytes[point], "bytes"), colour]),
        );
    };
    chart.hotspot(area, follow, "unlit");
}

/**
 * @param {Memory} memory
 * @param {number} width
 */
export function timelineChart({ timeline, duration_ns, joint_peak: peak }, width) {
    const times = timeline.time_ns;
    const layers = siteLayers(timeline);
    const resident = residentBytes(timeline);
    const chart = new Chart(
        `Memory over time. It peaked at ${formatValue(peak.bytes, "bytes")}.`,
        { width, height: TIMELINE_HEIGHT, top: 24 },
        linearScale(Math.max(duration_ns, ...times), "ns", Math.max(2, width / 110), false),
        linearScale(Math.max(peak.bytes, ...resident), "bytes", 6),
    );
    let floor = times.map(() => 0);
    for (const { colour, bytes } of layers) {
        const ceiling = floor.map((below, i) => below + Math.max(0, bytes[i]));
        const outline = [...stepPoints(chart, times, ceiling), ...stepPoints(chart, times, floor).reverse()];
        chart.add("path", { class: "layer", style: `fill:${colour}`, d: `${linePath(outline)}Z` });
        floor = ceiling;
    }
    const known = stepPoints(chart, times, resident).filter((_, i) => resident[i >> 1] > 0);
    if (known.length) chart.add("path", { class: "resident", d: linePath(known) });
    chart.mark(peak.time_ns, `peak ${formatValue(peak.bytes, "bytes")}`, "peak");
    chart.add("circle", { class: "peak", cx: chart.x(peak.time_ns), cy: chart.y(peak.bytes), r: 4 });
    addCrosshair(chart, timeline, layers, resident);
    return chart.element;
}
