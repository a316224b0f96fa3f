// Memory: how it grew, what was resident, and who held it.

import { card, emptyState, figures, html, legend, note, picker, recordCommand } from "./dom.js";
import { formatValue } from "./format.js";
import { sitesCard } from "./sites.js";
import { navigate } from "./state.js";
import { timelineChart, timelineLegend } from "./timeline.js";

/** @import { State } from "./state.js" */
/** @import { Memory, Profile, View } from "./types.js" */

/** @param {Memory} memory */
function peakFigures({ joint_peak: peak }) {
    return figures([
        ["peak", formatValue(peak.bytes, "bytes")],
        ["reached at", formatValue(peak.time_ns, "ns")],
        ["heap then", formatValue(peak.heap_bytes, "bytes")],
        ["mapped then", formatValue(peak.mapped_bytes, "bytes")],
    ]);
}

/** @param {Memory} memory */
function residentCard({ rss }) {
    if (!rss) return null;
    /** @type {[label: string, bytes: number, colour: string][]} */
    const parts = Object.entries(rss.parts).map(([name, bytes], index) => [
        name,
        bytes,
        name === "profiler" || name === "unknown" ? "var(--rest)" : `var(--series-${index})`,
    ]);
    const shown = parts.filter(([, bytes]) => bytes > 0);
    const untouched = `Another ${formatValue(rss.untouched_bytes, "bytes")} was allocated but not in RAM.`;
    return card(
        `Resident memory at its largest: ${formatValue(rss.bytes, "bytes")}, at ${formatValue(rss.time_ns, "ns")}`,
        html(
            "div",
            { id: "resident", class: "stacked-bar" },
            ...shown.map(([, bytes, colour]) => html("span", { style: `flex:${bytes};background:${colour}` })),
        ),
        figures(shown.map(([label, bytes, colour]) => [label, formatValue(bytes, "bytes"), colour])),
        rss.untouched_bytes > 0 && note(untouched),
    );
}

/**
 * @param {Memory[]} processes
 * @param {Memory} chosen
 */
function processPicker(processes, chosen) {
    /** @type {[string, string][]} */
    const choices = processes.map(({ id, program, pid, joint_peak: peak }) => [
        id,
        `${program} (${pid}), ${formatValue(peak.bytes, "bytes")}`,
    ]);
    const control = picker("process", "Process", choices, chosen.id, (process) => navigate({ process }));
    return html("div", { class: "toolbar" }, control);
}

/** @param {Profile} profile */
function leaksCard(profile) {
    const leaked = profile.report.totals["leak-bytes"];
    if (leaked === undefined)
        return emptyState("Leaks were not looked for", "That needs the leaks event:", recordCommand("leaks"));
    const unscanned = profile.report.warnings.length > 0 && " The overview's warnings say if a scan was incomplete.";
    return (
        sitesCard(profile, "leak-bytes") ??
        emptyState("No leak was found", `Nothing is reported as unreachable.${unscanned || ""}`)
    );
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {View}
 */
export function memoryView(profile, state) {
    const processes = profile.report.memory ?? [];
    const memory = processes.find(({ id }) => id === state.process) ?? processes.at(0);
    const sites = ["peak-bytes", "live-bytes", "mapped-bytes"].map((name) => sitesCard(profile, name));
    if (!memory && !sites.some(Boolean)) {
        const empty = emptyState("No memory was recorded", "It needs the heap event:", recordCommand("heap"));
        return { element: html("div", {}, empty) };
    }
    const plot = html("div", { id: "timeline" });
    const element = html(
        "div",
        {},
        memory && processes.length > 1 && processPicker(processes, memory),
        memory && card("Heap and mapped memory over time", peakFigures(memory), plot, legend(timelineLegend(memory))),
        memory && residentCard(memory),
        html("div", { class: "columns" }, ...sites, leaksCard(profile)),
    );
    return { element, update: () => memory && plot.replaceChildren(timelineChart(memory, plot.clientWidth)) };
}
