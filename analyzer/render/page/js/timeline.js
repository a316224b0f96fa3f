// The run in time: the memory curve above the threads' waits. Dragging over either cuts every view to that stretch.

import { timeScale } from "./chart.js";
import { curveChart, curveLegend } from "./curve.js";
import { card, html, legend, note } from "./dom.js";
import { navigate } from "./state.js";
import { Tracks, WAIT_COLOURS } from "./tracks.js";
import { chosenWaits, waitAndCause, waitTitle } from "./waits.js";

/** @import { Chart, Scale } from "./chart.js" */
/** @import { Scope } from "./scope.js" */
/** @import { View } from "./types.js" */
/** @typedef {{ from_ns: number, to_ns: number, width: number, left: number, scale: Scale }} Axis */

const LEAST_DRAG_PIXELS = 6;

/**
 * @param {Scope} scope
 * @param {Chart} chart
 * @param {Axis} axis
 */
function cutByDragging(scope, chart, { from_ns, to_ns }) {
    const { element, left, right, top, bottom } = chart;
    const band = chart.add("rect", { class: "band", y: top, height: bottom - top, width: 0 });
    const at = (/** @type {PointerEvent} */ event) =>
        Math.min(Math.max(event.clientX - element.getBoundingClientRect().left, left), right);
    const timeAt = (/** @type {number} */ x) => from_ns + ((x - left) / (right - left)) * (to_ns - from_ns);
    let [start, end] = [NaN, NaN];
    element.addEventListener("pointerdown", (event) => {
        start = end = at(event);
        element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
        end = at(event);
        band.setAttribute("x", `${Math.min(start, end) || 0}`);
        band.setAttribute("width", `${Math.abs(end - start) || 0}`);
    });
    element.addEventListener("lostpointercapture", () => {
        if (Math.abs(end - start) >= LEAST_DRAG_PIXELS)
            navigate(scope.stretch(timeAt(Math.min(start, end)), timeAt(Math.max(start, end))));
        start = NaN;
    });
    element.addEventListener(
        "click",
        (event) => Number(band.getAttribute("width")) >= LEAST_DRAG_PIXELS && event.stopImmediatePropagation(),
        true,
    );
}

/**
 * @param {Scope} scope
 * @param {number} width
 * @returns {Axis}
 */
function timeAxis(scope, width) {
    const own = scope.isCut ? undefined : scope.profile.processes[scope.process];
    const [from_ns, to_ns] = [own?.start_ns ?? scope.from_ns, own?.end_ns ?? scope.to_ns];
    return { from_ns, to_ns, width, left: width > 600 ? 130 : 92, scale: timeScale(from_ns, to_ns, width / 130) };
}

/**
 * Nothing when there is neither a curve nor a wait.
 * @param {Scope} scope
 * @param {number} curvePixels 0 for no curve.
 * @returns {View | null}
 */
export function timelinePanel(scope, curvePixels) {
    const { profile, report } = scope;
    const memory = curvePixels ? report.memory.at(0) : undefined;
    const offset_ns = profile.processes.find(({ id }) => id === memory?.id)?.offset_ns ?? 0;
    if (!memory && chosenWaits(scope).length === 0) return null;
    const [curve, plot] = [html("div", { id: "timeline" }), html("div")];
    const detail = html("div", { id: "wait", "aria-live": "polite" });
    const remarks = [
        profile.steps.count > 1 && "Drag to cut every view to a stretch.",
        memory && scope.thread && "The curve is of all threads.",
        memory &&
            report.memory.length > 1 &&
            `The curve is that of the largest process, ${memory.program} (${memory.pid}).`,
    ];
    const heading = html("h2", {}, "Timeline", html("small", {}, remarks.filter(Boolean).join(" ")));
    return {
        element: card("", heading, memory && legend(curveLegend(memory)), memory && curve, plot, detail),
        update(state) {
            const axis = timeAxis(scope, plot.clientWidth);
            const selected = state.wait && profile.waits[Number(state.wait)];
            const tracks = new Tracks(scope, selected ? Number(state.wait) : -1);
            const above = memory && curveChart(memory, offset_ns, axis, curvePixels);
            const below = tracks.threads.length > 0 && tracks.draw(axis);
            for (const chart of [above, below]) if (chart && profile.steps.count > 1) cutByDragging(scope, chart, axis);
            /** @type {[string, string][]} */
            const kinds = [
                ...WAIT_COLOURS.map(([label, colour]) => /** @type {[string, string]} */ ([label, colour])),
                ["▼ slowest", ""],
            ];
            const rest = tracks.leftOut
                ? ` ${tracks.leftOut} more threads have some; choose one to see its track.`
                : "";
            const advice = note(`Only the slowest and latest waits are kept. Click one for its cause.${rest}`);
            curve.replaceChildren(above?.element ?? "");
            plot.replaceChildren(...(below ? [below.element, legend(kinds), advice] : []));
            detail.replaceChildren(
                selected
                    ? html(
                          "div",
                          {},
                          html("p", { class: "name" }, waitTitle(profile, selected)),
                          ...waitAndCause(scope, selected),
                      )
                    : "",
            );
        },
    };
}
