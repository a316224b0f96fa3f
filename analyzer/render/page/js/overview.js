// The first view: findings and totals.

import { card, cardHeader, html, note } from "./dom.js";
import { formatValue } from "./format.js";
import { changeText, functionTable } from "./functions.js";
import { flamePreview } from "./preview.js";
import { chosenMetric } from "./selection.js";
import { sitesCard } from "./sites.js";
import { flameLink } from "./state.js";
import { numberColumn, sortableTable } from "./table.js";

/** @import { State } from "./state.js" */
/** @import { Column } from "./table.js" */
/** @import { Metric, Process, Profile, Report, View } from "./types.js" */

/** @param {Report} report */
function findingsCard({ findings }) {
    const items = findings.map(({ kind, metric, text }) => {
        const view = { deadlock: "Locks", mapped: "Memory" }[kind] ?? "Threads";
        const link = metric
            ? html("a", { href: flameLink(metric) }, "Flame graph")
            : html("a", { href: `#view=${view.toLowerCase()}` }, view);
        return html("li", {}, html("span", { class: "tag", "data-kind": kind }, kind), html("p", {}, text), link);
    });
    return card("Findings", items.length ? html("ul", { id: "findings" }, ...items) : note("Nothing stands out."));
}

/** @param {string[]} warnings */
function warningsCard(warnings) {
    const items = warnings.map((text) => html("li", {}, note(text)));
    return items.length > 0 && card("Warnings", html("ul", { id: "warnings" }, ...items));
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 */
function totalTile({ report, comparison }, { name, title, description, unit }) {
    const [total, before] = [report.totals[name] ?? 0, comparison?.totals[name] ?? 0];
    return html(
        "a",
        { class: "tile", id: `total-${name}`, href: flameLink(name), title: description },
        html("span", {}, title),
        html("b", { class: total ? undefined : "quiet" }, formatValue(total, unit)),
        comparison ? changeText(before, total, unit) : html("small", {}, name),
    );
}

/** @param {Profile} profile */
function totalsCard(profile) {
    const { metrics, report, comparison } = profile;
    const known = metrics.filter(({ name }) => name in report.totals && (!comparison || name in comparison.totals));
    const tiles = (/** @type {Metric[]} */ group) =>
        group.length > 0 && html("div", { class: "tiles" }, ...group.map((metric) => totalTile(profile, metric)));
    const isTime = (/** @type {Metric} */ metric) => ["locks", "blocking", "cpu"].includes(metric.event);
    return card("Totals", tiles(known.filter((metric) => !isTime(metric))), tiles(known.filter(isTime)));
}

/**
 * @param {string} title
 * @param {Report} report
 */
function processesCard(title, { processes }) {
    /** @type {Column<Process>[]} */
    const columns = [
        { title: "Command", key: (process) => process.command_line, class: "name" },
        { title: "Ending", key: (process) => process.ending_text, class: "quiet" },
        { title: "PID", key: (process) => process.pid, class: "number wide-only" },
        numberColumn("Duration", "ns", (process) => process.duration_ns),
        numberColumn("Peak heap", "bytes", (process) => process.totals["peak-bytes"], "wide-only"),
    ];
    return card(title, sortableTable(columns, processes, "Duration"));
}

/**
 * @param {Profile} profile
 * @param {Report} before
 * @param {State} state
 * @returns {View}
 */
function comparisonOverview(profile, before, state) {
    const metric = chosenMetric(profile, state);
    const heading = cardHeader("What changed most", flameLink(metric.name), metric.name);
    const preview = flamePreview(profile, metric.name);
    const element = html(
        "div",
        {},
        totalsCard(profile),
        preview?.element,
        card("", heading, functionTable(profile, { metric: metric.name }, 12)),
        warningsCard(profile.report.warnings),
        processesCard("Old", before),
        processesCard("New", profile.report),
    );
    return { element, update: preview?.update };
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {View}
 */
export function overviewView(profile, state) {
    const { report, comparison } = profile;
    if (comparison) return comparisonOverview(profile, comparison, state);
    const stalls = sitesCard(profile, "blocked", report.stalls, "Blocked, idle waits aside");
    const heap = [sitesCard(profile, "peak-bytes"), sitesCard(profile, "alloc-bytes")];
    const sites = chosenMetric(profile, {}).unit === "ns" ? [stalls, ...heap] : [...heap, stalls];
    const preview = flamePreview(profile, profile.metric);
    const element = html(
        "div",
        {},
        findingsCard(report),
        totalsCard(profile),
        warningsCard(report.warnings),
        preview?.element,
        sites.some(Boolean) && html("div", { class: "columns" }, ...sites),
        processesCard(report.processes.length === 1 ? "Process" : "Processes", report),
    );
    return { element, update: preview?.update };
}
