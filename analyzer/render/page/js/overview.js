// The first view: findings, the timeline and totals.

import { card, cardHeader, html, note, wholeRunNote } from "./dom.js";
import { findingsCard } from "./evidence.js";
import { formatKnown, formatValue } from "./format.js";
import { changeText, functionTable } from "./functions.js";
import { flamePreview } from "./preview.js";
import { chosenMetric } from "./selection.js";
import { sitesCard } from "./sites.js";
import { flameLink, stateLink } from "./state.js";
import { numberColumn, sortableTable } from "./table.js";
import { timelinePanel } from "./timeline.js";

/** @import { Scope } from "./scope.js" */
/** @import { State } from "./state.js" */
/** @import { Column } from "./table.js" */
/** @import { Process, Report, Table, View } from "./types.js" */

/** @param {string[]} warnings */
function warningsCard(warnings) {
    const items = warnings.map((text) => html("li", {}, note(text)));
    return items.length > 0 && card("Warnings", html("ul", { id: "warnings" }, ...items));
}

/**
 * @param {Scope} scope
 * @param {Table} metric
 */
function totalTile(scope, { name, title, description, unit }) {
    const { rows, kept } = scope.part(name);
    const total = scope.total(name);
    const { before } = rows;
    return html(
        "a",
        { class: "tile", id: `total-${name}`, href: flameLink(name), title: description },
        html("span", {}, title),
        html("b", { class: total ? undefined : "quiet" }, formatKnown(total, unit)),
        before && total !== null
            ? changeText(
                  kept.reduce((sum, row) => sum + before[row], 0),
                  total,
                  unit,
              )
            : html("small", {}, total && scope.isLowerBound(name) ? `or more; ${name}` : name),
    );
}

/** @param {Scope} scope */
function totalsCard(scope) {
    const { tables, comparison } = scope.profile;
    const known = tables.filter(
        ({ name, metric, recorded }) => name === metric && (recorded || (!comparison && name in scope.report.totals)),
    );
    const tiles = (/** @type {Table[]} */ group) =>
        group.length > 0 && html("div", { class: "tiles" }, ...group.map((metric) => totalTile(scope, metric)));
    const isTime = (/** @type {Table} */ metric) => metric.unit === "ns" || metric.event === "locks";
    return card("Totals", tiles(known.filter((metric) => !isTime(metric))), tiles(known.filter(isTime)));
}

/** @param {Scope} scope */
function treeCard(scope) {
    const { totals, most_pss_bytes } = scope.report;
    const bytes = totals["peak-pss-bytes"];
    if (typeof bytes !== "number" || most_pss_bytes === null) return false;
    const [peak, most] = [bytes, most_pss_bytes].map((value) => formatValue(value, "bytes"));
    const bound = most === peak ? "" : ` For a moment it may have been up to ${most}.`;
    return card(
        "All processes",
        html("h3", { id: "tree-peak" }, `Together they peaked at ${peak} in RAM`),
        note(`This is peak-pss-bytes, which counts a shared page once.${bound}`),
        wholeRunNote(scope),
    );
}

/**
 * @param {string} title
 * @param {Report} report
 * @param {Scope} scope
 */
function processesCard(title, { processes }, scope) {
    const canChoose = !scope.profile.comparison && processes.length > 1;
    const link = (/** @type {Process} */ { id, command_line }) =>
        canChoose ? html("a", { href: stateLink({ process: id, thread: "" }) }, command_line) : command_line;
    /** @type {Column<Process>[]} */
    const columns = [
        { title: "Command", key: (process) => process.command_line, cell: link, class: "name" },
        { title: "Ending", key: (process) => process.ending_text, class: "quiet wide-only" },
        { title: "PID", key: (process) => process.pid, class: "number wide-only" },
        numberColumn("Duration", "ns", (process) => process.duration_ns),
        numberColumn("Peak heap", "bytes", (process) => process.totals["peak-bytes"], "wide-only"),
    ];
    if (processes.some(({ sharing }) => sharing))
        columns.push(
            numberColumn("Own", "bytes", (process) => process.sharing?.own_bytes),
            numberColumn("Shared", "bytes", (process) => process.sharing?.shared_bytes, "wide-only"),
        );
    return card(title, sortableTable(title, columns, processes, "Duration"), wholeRunNote(scope));
}

/**
 * @param {Scope} scope
 * @param {Report} before
 * @param {State} state
 * @returns {View}
 */
function comparisonOverview(scope, before, state) {
    const metric = chosenMetric(scope.profile, state);
    const preview = flamePreview(scope, metric);
    const element = html(
        "div",
        {},
        card("", cardHeader("What changed", flameLink(metric.name), metric.name), functionTable(scope, metric, "", 12)),
        totalsCard(scope),
        preview?.element,
        warningsCard(scope.report.warnings),
        processesCard("Old", before, scope),
        processesCard("New", scope.report, scope),
    );
    return { element, update: preview?.update };
}

/**
 * @param {Scope} scope
 * @param {State} state
 * @returns {View}
 */
export function overviewView(scope, state) {
    const { profile, report } = scope;
    if (profile.comparison) return comparisonOverview(scope, profile.comparison, state);
    const metric = chosenMetric(profile, {});
    const stalls = sitesCard(scope, "stalls");
    const memory = [
        sitesCard(scope, scope.total("peak-total-bytes") ? "peak-total-bytes" : "peak-bytes"),
        sitesCard(scope, "alloc-bytes"),
    ];
    const sites = metric.unit === "ns" ? [stalls, ...memory] : [...memory, stalls];
    const [timeline, preview] = [timelinePanel(scope, 130), flamePreview(scope, metric)];
    const several = report.processes.length > 1;
    const element = html(
        "div",
        {},
        several && treeCard(scope),
        findingsCard(scope),
        timeline?.element,
        sites.some(Boolean) && html("div", { class: "columns" }, ...sites),
        totalsCard(scope),
        warningsCard(report.warnings),
        preview?.element,
        processesCard(several ? "Processes" : "Process", report, scope),
    );
    return {
        element,
        liveKeys: ["wait"],
        update: (current) => [timeline, preview].forEach((part) => part?.update?.(current)),
    };
}
