// Lists of the places that cost most, each of which opens to show a stack.

import { card, cardHeader, html, note } from "./dom.js";
import { briefName, formatPlace, formatShare, formatValue } from "./format.js";
import { flameLink } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Unit } from "./format.js" */
/** @import { Profile, Site } from "./types.js" */

const CARD_SITES = 5;
const SMALLEST_SHARE = 0.001;

/**
 * A row that opens to show a stack, innermost call first.
 * @param {Child[]} summary
 * @param {string} caption
 * @param {string[]} stack
 */
export function stackDetails(summary, caption, stack) {
    const frames = stack.toReversed().map((name) => html("li", { class: "name" }, name));
    return html(
        "details",
        { class: "site" },
        html("summary", {}, ...summary),
        note(caption),
        html("ol", {}, ...frames),
    );
}

/**
 * @param {Site[]} sites
 * @param {number} whole
 * @param {Unit} unit
 * @param {string} colour
 */
export function siteList(sites, whole, unit, colour) {
    const rows = sites
        .filter((site, rank) => rank === 0 || site.value >= whole * SMALLEST_SHARE)
        .map((site) => {
            const share = `--share:${Math.min(100, (100 * site.value) / whole)}%;--bar:${colour}`;
            const isMarker = site.function.startsWith("[");
            const facts = [
                formatPlace(site.file, site.line),
                !isMarker && site.kind,
                site.waker && `woken by ${site.waker.function}`,
            ];
            const summary = [
                html("span", { class: "name", title: site.function }, briefName(site.function)),
                html("b", {}, formatValue(site.value, unit)),
                html("small", {}, [...facts, !isMarker && `thread ${site.thread}`].filter(Boolean).join(" · ")),
                html("small", { class: "number" }, formatShare(site.value, whole)),
                html("span", { class: "meter", style: share }),
            ];
            return stackDetails(summary, "Its heaviest stack, innermost call first:", site.stack);
        });
    return html("div", {}, ...rows);
}

/**
 * The top sites of a metric; nothing when it has none.
 * @param {Profile} profile
 * @param {string} name
 * @param {Site[]} [sites]
 * @param {string} [title]
 */
export function sitesCard({ metrics, report }, name, sites = report.sites[name], title = undefined) {
    const metric = metrics.find((entry) => entry.name === name);
    if (!metric || !sites?.length) return null;
    const colour = metric.unit === "ns" ? "var(--blocked)" : "var(--series-0)";
    const heading = cardHeader(title ?? metric.title, flameLink(name));
    return card("", heading, siteList(sites.slice(0, CARD_SITES), report.totals[name] ?? 0, metric.unit, colour));
}
