// A track of waits for each thread, coloured by kind, with the slowest marked.

import { Chart } from "./chart.js";
import { hideTip, showTip, svg } from "./dom.js";
import { formatMoment, formatValue } from "./format.js";
import { amendState } from "./state.js";
import { causingWait, chosenWaits, idleTest, waitTitle } from "./waits.js";

/** @import { Scope } from "./scope.js" */
/** @import { Axis } from "./timeline.js" */

const TRACK_PIXELS = 18;
const MOST_TRACKS = 16;
const MOST_MARKED = 10;
const NEAR_PIXELS = 4;

/** @type {[label: string, colour: string, kinds: string[]][]} The last is for all other kinds. */
export const WAIT_COLOURS = [
    ["lock", "var(--lock)", ["mutex", "rwlock", "spin", "file-lock"]],
    ["for another", "var(--blocked)", ["condition", "semaphore", "futex", "barrier", "join", "child"]],
    ["idle", "var(--idle)", ["idle"]],
    ["sleep", "var(--runqueue)", ["sleep", "signal"]],
    ["input and output", "var(--series-3)", []],
];

export class Tracks {
    /**
     * The threads with the slowest waits, and those that caused them, get the tracks.
     * @param {Scope} scope
     * @param {number} selected A wait, or -1.
     */
    constructor(scope, selected) {
        const { waits } = scope.profile;
        const chosen = chosenWaits(scope);
        this.profile = scope.profile;
        this.selected = selected;
        const isIdle = idleTest(scope);
        this.idle = new Set(chosen.filter((id) => isIdle(waits[id])));
        this.marked = chosen.filter((id) => waits[id].isSlow).slice(0, MOST_MARKED);
        const foremost = [selected, ...this.marked].flatMap((id) => [waits[id]?.thread, waits[id]?.cause?.thread]);
        const threads = new Set(
            [
                ...foremost,
                ...chosen
                    .toSorted((a, b) => Number(this.idle.has(a)) - Number(this.idle.has(b)))
                    .map((id) => waits[id].thread),
            ].filter((id) => id !== undefined),
        );
        const shown = [...threads].filter((id) => scope.inThread[id]);
        this.leftOut = Math.max(shown.length - MOST_TRACKS, 0);
        this.threads = shown.slice(0, MOST_TRACKS).sort((a, b) => a - b);
        /** For each track, its waits in the order of time. */
        this.rows = this.threads.map((thread) =>
            chosen.filter((id) => waits[id].thread === thread).sort((a, b) => waits[a].start_ns - waits[b].start_ns),
        );
    }

    /**
     * @param {Chart} chart
     * @param {number} id
     */
    box(chart, id, thread = this.profile.waits[id].thread) {
        const { start_ns, duration_ns } = this.profile.waits[id];
        const x = Math.max(chart.x(start_ns), chart.left);
        const width = Math.max(Math.min(chart.x(start_ns + duration_ns), chart.right) - x, 1);
        return { x, y: chart.top + this.threads.indexOf(thread) * TRACK_PIXELS + 3, width, height: TRACK_PIXELS - 5 };
    }

    /**
     * @param {Chart} chart
     * @param {number} row
     */
    drawTrack(chart, row) {
        const { threads, waits } = this.profile;
        const { role, tid, start_ns, end_ns } = threads[this.threads[row]];
        const y = chart.top + row * TRACK_PIXELS;
        const letters = Math.floor((chart.left - 8) / 7.6);
        const label = role.length > letters ? `${role.slice(0, letters - 1)}…` : role;
        chart.add("text", { class: "name", x: 0, y: y + 14 }, label, svg("title", {}, `${role} (${tid})`));
        const [from, to] = [Math.max(chart.x(start_ns), chart.left), Math.min(chart.x(end_ns), chart.right)];
        chart.add("path", { class: "life", d: `M${from} ${y + 9.5}H${Math.max(from, to)}` });
        const paths = WAIT_COLOURS.map(() => "");
        for (const id of this.rows[row]) {
            const { x, width, height } = this.box(chart, id);
            const name = this.idle.has(id) ? "idle" : waits[id].lock ? "mutex" : waits[id].kind;
            const kind = WAIT_COLOURS.findIndex(([, , kinds]) => kinds.includes(name) || !kinds.length);
            paths[kind] +=
                `M${x.toFixed(1)} ${y + 3}h${(width > 3 ? width - 1 : width).toFixed(1)}v${height}H${x.toFixed(1)}z`;
        }
        paths.forEach(
            (d, kind) => d && chart.add("path", { class: "waits", style: `fill:${WAIT_COLOURS[kind][1]}`, d }),
        );
    }

    /**
     * Outlines the selected wait, and the same time on the track of its cause.
     * @param {Chart} chart
     */
    drawSelection(chart) {
        if (!this.rows.flat().includes(this.selected)) return;
        const own = this.box(chart, this.selected);
        chart.add("rect", { class: "selected", ...own });
        const cause = this.profile.waits[this.selected].cause?.thread ?? -1;
        if (!this.threads.includes(cause)) return;
        const theirs = this.box(chart, this.selected, cause);
        chart.add("rect", { class: "selected cause", ...theirs });
        chart.add("path", { class: "selected", d: `M${own.x + own.width} ${own.y + 6}V${theirs.y + 6}` });
    }

    /**
     * @param {Chart} chart
     * @param {MouseEvent} event
     */
    waitAt(chart, event) {
        const { left, top } = chart.element.getBoundingClientRect();
        const row = this.rows[Math.floor((event.clientY - top - chart.top) / TRACK_PIXELS)] ?? [];
        const distances = row.map((id) => {
            const { x, width } = this.box(chart, id);
            return Math.max(x - (event.clientX - left), event.clientX - left - x - width, 0);
        });
        return row[distances.indexOf(Math.min(NEAR_PIXELS, ...distances))];
    }

    /**
     * The wait that a key leads to.
     * @param {string} key
     */
    neighbour(key) {
        const { waits } = this.profile;
        const row = this.rows.findIndex((ids) => ids.includes(this.selected));
        if (!key.startsWith("Arrow") && key !== "Enter") return undefined;
        if (row < 0) return this.marked.at(0) ?? this.rows.flat().at(0);
        if (key === "Enter") return [causingWait(this.profile, waits[this.selected])].find((id) => id >= 0);
        const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
        if (key === "ArrowLeft" || key === "ArrowRight")
            return this.rows[row][this.rows[row].indexOf(this.selected) + step];
        const next = (step < 0 ? this.rows.slice(0, row).reverse() : this.rows.slice(row + 1)).find(
            (ids) => ids.length,
        );
        return next?.findLast((id) => waits[id].start_ns <= waits[this.selected].start_ns) ?? next?.[0];
    }

    /** @param {Axis} axis */
    draw({ width, left, scale }) {
        const label = "Waits by thread. Arrow keys move between them, and Enter goes to the cause.";
        const size = { width, height: this.threads.length * TRACK_PIXELS + 28, left, top: 4 };
        const chart = new Chart(label, size, scale, { fraction: () => 0, ticks: [] });
        this.threads.forEach((_, row) => this.drawTrack(chart, row));
        for (const id of this.marked.filter((each) => this.threads.includes(this.profile.waits[each].thread))) {
            const { x, y, width: pixels } = this.box(chart, id);
            chart.add("path", { class: "slow", d: `M${x + pixels / 2 - 4} ${y - 3}h8l-4 7z` });
        }
        this.drawSelection(chart);
        const select = (/** @type {number | undefined} */ id) => id !== undefined && amendState({ wait: `${id}` });
        chart.element.id = "tracks";
        chart.element.addEventListener("click", (event) => select(this.waitAt(chart, event)));
        chart.element.addEventListener("mouseleave", hideTip);
        chart.element.addEventListener("mousemove", (event) => {
            const wait = this.profile.waits[this.waitAt(chart, event)];
            if (!wait) return hideTip();
            const times = /** @type {[string, string]} */ ([
                `at ${formatMoment(wait.start_ns)}`,
                formatValue(wait.duration_ns, "ns"),
            ]);
            showTip(event, waitTitle(this.profile, wait), [times], wait.cause?.text);
        });
        chart.element.addEventListener(
            "keydown",
            (event) => select(this.neighbour(event.key)) !== false && event.preventDefault(),
        );
        return chart;
    }
}
