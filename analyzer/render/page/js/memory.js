// Memory: how it grew, what was resident, who held it, and what keeps it.

import { card, emptyState, figures, html, note, pagedList, recordCommand, wholeRunNote } from "./dom.js";
import { formatMoment, formatShare, formatValue } from "./format.js";
import { openingRow, sitesCard, stackList } from "./sites.js";
import { timelinePanel } from "./timeline.js";

/** @import { Child, Figure } from "./dom.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Report, Residence, View } from "./types.js" */

const PAGE_RETAINERS = 5;

/**
 * @param {Residence | null | undefined} rss
 * @returns {Child[]}
 */
export function residentParts(rss) {
    if (!rss) return [];
    const counted = Object.entries({ ...rss.parts, missed: rss.missed_bytes }).filter(([name]) => name !== "profiler");
    const all = counted.map(([name, bytes], index) => {
        return {
            name,
            bytes,
            colour: index < 8 ? `var(--series-${index})` : name === "unknown" ? "var(--unexplained)" : "var(--rest)",
        };
    });
    const when = rss.missed_bytes > rss.bytes / 200 ? "; the parts are from" : " at";
    const shown = all.filter(({ bytes }) => bytes > 0);
    const amount = (/** @type {number} */ bytes) => `${formatValue(bytes, "bytes")} (${formatShare(bytes, rss.bytes)})`;
    /** @type {Figure[]} */
    const parts = shown.map(({ name, bytes, colour }) => [name, amount(bytes), colour]);
    const sites = rss.sites
        .slice(0, 3)
        .map(({ name, kind, bytes }) =>
            note(
                `${formatValue(bytes, "bytes")} of ${kind} from `,
                html("code", {}, name),
                `: ${formatShare(bytes, rss.bytes)} of resident memory`,
            ),
        );
    return [
        html("h3", {}, `${formatValue(rss.bytes, "bytes")}${when} ${formatMoment(rss.time_ns)}`),
        html(
            "div",
            { class: "stacked-bar" },
            ...shown.map(({ bytes, colour }) => html("span", { style: `flex:${bytes};background:${colour}` })),
        ),
        figures(parts),
        ...sites,
        rss.still_shared_bytes !== null &&
            note(`Of the inherited memory, ${formatValue(rss.still_shared_bytes, "bytes")} is still shared.`),
        rss.untouched_bytes > 0 &&
            note(`Another ${formatValue(rss.untouched_bytes, "bytes")} was allocated but not in RAM.`),
        note(`The profiler's own ${formatValue(rss.profiler_bytes, "bytes")} is not counted.`),
    ];
}

/** @param {Report} report */
export function retainerList({ retainers }) {
    const list = html("div");
    const draw = (/** @type {Report["retainers"][number]} */ { root, path, bytes, count }) =>
        openingRow(root, formatValue(bytes, "bytes"), [`${formatValue(count, "count")} blocks`, path.at(-1)], () => [
            note("The path from the root, by where each block was allocated:"),
            html("ol", { class: "chain" }, ...[root, ...path].map((name) => html("li", { class: "name" }, name))),
        ]);
    return html("div", {}, list, pagedList("retainers", list, retainers, draw, PAGE_RETAINERS));
}

/** @param {Report} report */
export function cycleLists({ leak_cycles }) {
    return leak_cycles.flatMap(({ bytes, count, sites }) => [
        note(
            `${formatValue(bytes, "bytes")} is lost with ${formatValue(count, "count")} cycle${count === 1 ? "" : "s"}`,
            " of blocks that point to each other, allocated in:",
        ),
        ...sites.map(({ place, value, stack }) =>
            openingRow(place, `${formatValue(value, "count")} blocks`, [], () => [stackList(stack)]),
        ),
    ]);
}

/** @param {Report} report */
export function lostMappingList({ lost_mappings }) {
    return lost_mappings.map(({ place, value, stack }) =>
        openingRow(place, formatValue(value, "bytes"), [], () => [stackList(stack)]),
    );
}

/** @param {Scope} scope */
function leaksCard(scope) {
    const { totals, warnings } = scope.report;
    if (!("leak-bytes" in totals))
        return emptyState("Leaks were not looked for", "That needs the leaks event:", recordCommand("leaks"));
    const unscanned = warnings.length > 0 ? " The overview's warnings say if a scan was incomplete." : "";
    const none = scope.isNarrowed
        ? emptyState("No leak passes the filters", "Other threads or stacks may have some.")
        : emptyState("No leak was found", `Nothing is reported as unreachable.${unscanned}`);
    return sitesCard(scope, "leak-root-bytes") || sitesCard(scope, "leak-bytes") || none;
}

/**
 * @param {Scope} scope
 * @returns {View}
 */
export function memoryView(scope) {
    const { report } = scope;
    const memory = report.memory.at(0);
    const tables = [
        "copy-on-write-bytes",
        "peak-total-bytes",
        "peak-bytes",
        "live-bytes",
        "mapped-bytes",
        "pinned-bytes",
    ];
    const sites = tables.map((name) => sitesCard(scope, name));
    if (!memory && !sites.some(Boolean)) {
        const empty = emptyState("No memory was recorded", "It needs the heap event:", recordCommand("heap"));
        return { element: html("div", {}, empty) };
    }
    const offset_ns = scope.profile.processes.find(({ id }) => id === memory?.id)?.offset_ns ?? 0;
    const whose = report.memory.length > 1 ? ` of ${memory?.program} (${memory?.pid})` : "";
    /** @type {(when: string, rss: Residence | null | undefined) => Child} */
    const resident = (when, rss) =>
        rss &&
        (!scope.isCut || (offset_ns + rss.time_ns >= scope.from_ns && offset_ns + rss.time_ns <= scope.to_ns)) &&
        card(`Resident memory${whose} ${when}`, ...residentParts(rss), wholeRunNote(scope));
    const timeline = timelinePanel(scope, 280);
    const element = html(
        "div",
        {},
        timeline?.element,
        html(
            "div",
            { class: "columns" },
            resident("at its largest", memory?.rss),
            resident("at the end", memory?.last_rss),
        ),
        html(
            "div",
            { class: "columns" },
            ...sites,
            report.retainers.length > 0 && card("What keeps memory alive", retainerList(report), wholeRunNote(scope)),
            leaksCard(scope),
            report.leak_cycles.length > 0 && card("Cycles of lost blocks", ...cycleLists(report), wholeRunNote(scope)),
            report.lost_mappings.length > 0 &&
                card("Mappings that nothing points to", ...lostMappingList(report), wholeRunNote(scope)),
        ),
    );
    return { element, liveKeys: ["wait"], update: timeline?.update };
}
