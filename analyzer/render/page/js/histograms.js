// Distributions: a histogram and a CDF of the chosen threads, and a violin for each thread.

import { Chart, linearScale, linePath, logScale } from "./chart.js";
import { card, emptyState, figures, html, legend, note, picker, recordCommand } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { navigate } from "./state.js";

/** @import { Scale } from "./chart.js" */
/** @import { Unit } from "./format.js" */
/** @import { Scope } from "./scope.js" */
/** @import { State } from "./state.js" */
/** @import { Distribution, Histogram, View } from "./types.js" */

const ENOUGH_FOR_A_SHAPE = 10;
const PLOT_HEIGHT = 250;
const VIOLIN_PIXELS = 46;
const MOST_VIOLINS = 40;
const VIOLIN_STEPS = 240;
const PERCENTILES = /** @type {const} */ (["p50", "p95", "p99"]);

/**
 * @param {Histogram} histogram
 * @param {Unit} unit
 * @returns {[string, string][]}
 */
function summary(histogram, unit) {
    const keys = /** @type {const} */ (["mean", ...PERCENTILES, "max"]);
    /** @type {[string, string][]} */
    const values = keys.map((key) => [key, formatValue(histogram[key], unit)]);
    return [["count", formatValue(histogram.count, "count")], ...values];
}

/**
 * @param {Histogram} histogram
 * @param {Unit} unit
 * @param {number} width
 */
function valueScale({ buckets }, unit, width) {
    const top = 2 ** (Math.floor(Math.log2(Math.max(buckets[buckets.length - 1][1], 1))) + 1);
    return logScale(2 ** Math.floor(Math.log2(Math.max(buckets[0][0], 1))), top, unit, Math.max(2, width / 100));
}

/**
 * @param {Chart} chart
 * @param {Histogram} histogram
 * @param {Unit} unit
 */
function markTail(chart, { p95, p99 }, unit) {
    chart.mark(p95, `p95 ${formatValue(p95, unit)}`, "p95", 0);
    chart.mark(p99, `p99 ${formatValue(p99, unit)}`, "p99", 1);
    return chart.element;
}

/**
 * One bar for each power of two, as in `--histogram`.
 * @param {Histogram} histogram
 * @param {Unit} unit
 * @param {number} width
 */
function barChart(histogram, unit, width) {
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const [low, , count] of histogram.buckets) {
        const start = 2 ** Math.floor(Math.log2(Math.max(low, 1)));
        counts.set(start, (counts.get(start) ?? 0) + count);
    }
    const vertical = linearScale(Math.max(...counts.values()), "count", 4);
    const left = 18 + 7.5 * vertical.ticks[vertical.ticks.length - 1][1].length;
    const chart = new Chart(
        "Histogram",
        { width, height: PLOT_HEIGHT, left },
        valueScale(histogram, unit, width),
        vertical,
    );
    for (const [start, count] of counts) {
        const height = Math.max(chart.bottom - chart.y(count), 2);
        const range = `${formatValue(start > 1 ? start : 0, unit)} to under ${formatValue(2 * start, unit)}`;
        const share = `${formatValue(count, "count")} (${formatShare(count, histogram.count)})`;
        const column = { x: chart.x(start) + 0.5, width: chart.x(2 * start) - chart.x(start) - 1 };
        chart.add("rect", { class: "bar", ...column, y: chart.bottom - height, height });
        chart.hotspot({ ...column, y: chart.top, height: chart.bottom - chart.top }, range, () => [["count", share]]);
    }
    return markTail(chart, histogram, unit);
}

/**
 * @param {Histogram} histogram
 * @param {Unit} unit
 * @param {number} width
 */
function cdfChart(histogram, unit, width) {
    /** @type {Scale} */
    const vertical = {
        fraction: (share) => share,
        ticks: [0, 25, 50, 75, 100].map((percent) => [percent / 100, `${percent}%`]),
    };
    const size = { width, height: PLOT_HEIGHT, left: 48 };
    const chart = new Chart("Cumulative distribution", size, valueScale(histogram, unit, width), vertical);
    /** @type {[number, number][]} */
    const points = [[chart.left, chart.bottom]];
    let seen = 0;
    for (const [low, high, count] of histogram.buckets) {
        points.push([chart.x(low), chart.y(seen / histogram.count)]);
        seen += count;
        points.push([chart.x(high), chart.y(seen / histogram.count)]);
        const share = formatShare(seen, histogram.count);
        const area = {
            x: chart.x(low),
            width: Math.max(chart.x(high) - chart.x(low), 3),
            y: chart.top,
            height: chart.bottom - chart.top,
        };
        chart.hotspot(area, `At most ${formatValue(high, unit)}`, () => [["share", share]]);
    }
    points.push([chart.right, chart.top]);
    chart.add("path", { class: "cdf", d: linePath(points) });
    return markTail(chart, histogram, unit);
}

/**
 * The outline of the buckets, smoothed along the logarithmic axis.
 * @param {Chart} chart
 * @param {Histogram} histogram
 * @param {number} middle
 */
function violinPath(chart, { buckets }, middle) {
    const bandwidth = Math.max((chart.x(2) - chart.x(1)) / 8, 3);
    const from = Math.max(chart.x(buckets[0][0]) - 3 * bandwidth, chart.left);
    const to = Math.min(chart.x(buckets[buckets.length - 1][1]) + 3 * bandwidth, chart.right);
    const centres = buckets.map(([low, high]) => chart.x((low + high) / 2));
    const xs = Array.from({ length: VIOLIN_STEPS + 1 }, (_, i) => from + ((to - from) * i) / VIOLIN_STEPS);
    const densities = xs.map((x) =>
        buckets.reduce((sum, [, , count], i) => sum + count * Math.exp(-(((x - centres[i]) / bandwidth) ** 2) / 2), 0),
    );
    const scale = (VIOLIN_PIXELS / 2 - 4) / Math.max(...densities);
    /** @type {(sign: number) => [number, number][]} */
    const side = (sign) => xs.map((x, i) => [x, middle + sign * densities[i] * scale]);
    return `${linePath([...side(-1), ...side(1).reverse()])}Z`;
}

/**
 * @param {Distribution} distribution
 * @param {number} width
 */
function violinChart({ all, threads, unit }, width) {
    const shown = threads.toSorted((a, b) => b.p99 - a.p99).slice(0, MOST_VIOLINS);
    const letters = Math.min(Math.max(...shown.map(({ thread }) => thread.length)), width > 600 ? 24 : 11);
    const size = { width, height: shown.length * VIOLIN_PIXELS + 28, left: 16 + 7.6 * letters, top: 4 };
    const chart = new Chart("Violin plots by thread", size, valueScale(all, unit, width - size.left), {
        fraction: () => 0,
        ticks: [],
    });
    shown.forEach((histogram, row) => {
        const y = chart.top + row * VIOLIN_PIXELS;
        const middle = y + VIOLIN_PIXELS / 2;
        const { thread } = histogram;
        chart.add(
            "text",
            { class: "name", x: 0, y: middle + 4 },
            thread.length > letters ? `${thread.slice(0, letters - 1)}…` : thread,
        );
        chart.add("path", { class: "violin", d: violinPath(chart, histogram, middle) });
        // Each is shorter than the last, so that all three show when they coincide.
        PERCENTILES.toReversed().forEach((key, i) => {
            chart.add("path", {
                class: `tick ${key}`,
                d: `M${chart.x(histogram[key])} ${middle - 18 + 6 * i}v${36 - 12 * i}`,
            });
        });
        chart.hotspot({ x: 0, y, width, height: VIOLIN_PIXELS }, thread, () => summary(histogram, unit));
    });
    return chart.element;
}

/**
 * @param {Distribution} distribution
 * @param {Histogram} histogram
 * @returns {Required<Pick<View, "element" | "update">>}
 */
function distributionCharts(distribution, histogram) {
    const { description, threads, unit } = distribution;
    const [bars, cdf, violins] = ["bars", "cdf", "violins"].map((id) => html("div", { id }));
    const plots = html(
        "div",
        { class: "pair" },
        html("div", {}, html("h3", {}, "How many"), bars),
        html("div", {}, html("h3", {}, "Share at or below (CDF)"), cdf),
    );
    const key = legend(PERCENTILES.map((name) => [name, `var(--${name})`]));
    const rest =
        threads.length > MOST_VIOLINS &&
        note(`The ${MOST_VIOLINS} threads with the largest p99, of ${threads.length}.`);
    const title = description[0].toUpperCase() + description.slice(1);
    return {
        element: html(
            "div",
            { class: "stack" },
            card(title, figures(summary(histogram, unit)), plots),
            card("By thread", key, violins, rest),
        ),
        update() {
            bars.replaceChildren(barChart(histogram, unit, bars.clientWidth));
            cdf.replaceChildren(cdfChart(histogram, unit, cdf.clientWidth));
            violins.replaceChildren(violinChart(distribution, violins.clientWidth));
        },
    };
}

/**
 * @param {Scope} scope
 * @param {State} state
 * @returns {View}
 */
export function histogramsView(scope, state) {
    const { distributions, threads } = scope.report;
    const chosen =
        distributions.find(({ name }) => name === state.kind) ??
        distributions.find(({ all }) => all.count >= ENOUGH_FOR_A_SHAPE) ??
        distributions.find(({ all }) => all.count) ??
        distributions[0];
    const named = chosen.threads.find(({ thread }) => thread === scope.thread);
    const histogram = scope.thread
        ? (named ?? threads.find((thread) => scope.keeps(thread))?.histograms[chosen.name])
        : chosen.all;
    /** @type {[string, string][]} */
    const kinds = distributions.map(({ name, all }) => [name, all.count ? name : `${name} (none)`]);
    const toolbar = html(
        "div",
        { class: "toolbar" },
        picker("kind", "Kind", kinds, chosen.name, (kind) => navigate({ kind })),
        scope.isCut && note("Of the whole run."),
    );
    if (!histogram?.buckets.length) {
        const advice = `Nothing was counted under "${chosen.description}". It needs the ${chosen.event} event:`;
        const empty = chosen.all.count
            ? emptyState(`No ${chosen.name} here`, "Choose another thread.")
            : emptyState(`No ${chosen.name} histogram`, advice, recordCommand(chosen.event));
        return { element: html("div", {}, toolbar, empty) };
    }
    const { element, update } = distributionCharts(
        { ...chosen, threads: scope.thread ? [{ ...histogram, thread: scope.thread }] : chosen.threads },
        histogram,
    );
    return { element: html("div", {}, toolbar, element), update };
}
