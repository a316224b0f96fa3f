// Lists of the places that cost most, each of which opens to show its stack, its blocks and its source.

import { card, cardHeader, figures, html, note, pagedList } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { frameNames } from "./stacks.js";
import { flameLink } from "./state.js";

/** @import { Child, Figure } from "./dom.js" */
/** @import { Unit } from "./format.js" */
/** @import { Part, Ranked, Scope } from "./scope.js" */
/** @import { Histogram, Profile, Site, Table } from "./types.js" */

const PAGE_SITES = 5;

/** @param {string[]} stack Outermost first. */
export function stackList(stack) {
    const frames = stack.toReversed().map((name) => html("li", { class: "name" }, name));
    return html("ol", { class: "frames", tabindex: 0, "aria-label": "Stack, innermost call first" }, ...frames);
}

/**
 * A row that opens. Its content is made only then.
 * @param {Child[]} summary
 * @param {() => Child[]} content
 */
export function opening(summary, content) {
    const details = html("details", { class: "site" }, html("summary", {}, ...summary));
    const fill = () => details.childElementCount === 1 && details.append(html("div", {}, ...content()));
    details.firstElementChild?.addEventListener("click", fill);
    return details;
}

/**
 * @param {string} title
 * @param {string} figure
 * @param {(string | null | undefined | false)[]} facts
 * @param {() => Child[]} content
 */
export function openingRow(title, figure, facts, content) {
    const summary = [html("span", { class: "name" }, title), html("b", {}, figure)];
    return opening([...summary, html("small", {}, facts.filter(Boolean).join(" · "))], content);
}

/**
 * @param {string} what
 * @param {Histogram | undefined} histogram
 * @param {Unit} unit
 * @returns {Figure[]}
 */
function spread(what, histogram, unit) {
    const keys = /** @type {const} */ (["p50", "p99", "max"]);
    return histogram ? keys.map((key) => [`${key} ${what}`, formatValue(histogram[key], unit)]) : [];
}

/**
 * @param {Profile} profile
 * @param {number} place
 */
function sourceLines({ sources, places }, place) {
    const source = sources[place];
    const lines = source?.lines.map((text, i) =>
        html(
            source.first + i === places[place].line ? "mark" : "span",
            {},
            `${`${source.first + i}`.padStart(5)}  ${text}\n`,
        ),
    );
    return lines && html("pre", { class: "source", tabindex: 0 }, ...lines);
}

/**
 * What the report knows of a site beyond its rows, which holds only for all threads and the whole run.
 * @param {Scope} scope
 * @param {string} table
 * @param {number} site
 * @returns {Site | undefined}
 */
function reported({ profile: { sites }, report, isPart }, table, site) {
    if (isPart) return undefined;
    const { name, kind } = sites[site];
    const list = { stalls: report.stalls, idle: report.idle }[table] ?? report.sites[table];
    return list?.find((each) => each.place === name && each.kind === kind);
}

/**
 * @param {Scope} scope
 * @param {Table} table
 * @param {Ranked} ranked
 * @param {number} whole
 */
function siteRow(scope, table, { site, value, node, thread }, whole) {
    const { profile } = scope;
    const { name, kind, place } = profile.sites[site];
    const waker = reported(scope, table.name, site)?.waker;
    const label = profile.threads[thread].tid > 0 && `thread ${profile.threads[thread].role}`;
    const facts = name.startsWith("[") ? [] : [kind, waker && `woken by ${waker.function}`, label];
    const colour = table.unit !== "ns" ? "series-0" : table.name === "holders" ? "lock" : "blocked";
    const summary = [
        html("span", { class: "name" }, name),
        html("b", {}, formatValue(value, table.unit)),
        html("small", {}, facts.filter(Boolean).join(" · ")),
        html("small", { class: "number" }, formatShare(value, whole)),
        html("span", {
            class: "meter",
            style: `--share:${Math.min(100, (100 * value) / whole)}%;--bar:var(--${colour})`,
        }),
    ];
    return opening(summary, () => {
        const blocks = table.unit === "ns" ? undefined : reported(scope, "alloc-bytes", site);
        const spreads = [...spread("size", blocks?.sizes, "bytes"), ...spread("lifetime", blocks?.lifetimes, "ns")];
        return [
            spreads.length > 0 && figures(spreads),
            sourceLines(profile, place),
            note("Its heaviest stack, innermost call first:"),
            stackList(frameNames(profile, node)),
        ];
    });
}

/**
 * @param {Scope} scope
 * @param {string} name The table.
 * @param {Part} part
 * @param {string} id Tells it from the table's other lists.
 */
export function siteList(scope, name, part, id = "") {
    const list = html("div", { "data-sites": name });
    const draw = (/** @type {Ranked} */ ranked) => siteRow(scope, scope.table(name), ranked, part.total);
    return html("div", {}, list, pagedList(`${name}-${id}`, list, scope.rank(part), draw, PAGE_SITES));
}

/**
 * The top sites of a table; nothing when it has none.
 * @param {Scope} scope
 * @param {string} name
 */
export function sitesCard(scope, name) {
    const table = scope.table(name);
    const { title, metric, rows } = table;
    const part = scope.part(name);
    if (rows.value.length > 0 && scope.isPart && !scope.knows(table))
        return card(title, note("Not known for this part of the run."));
    return part.total > 0 && card("", cardHeader(title, flameLink(metric)), siteList(scope, name, part));
}
