// The whole of a flame graph in miniature, beside one that is too deep for the window. Dragging it scrolls.

import { html } from "./dom.js";

/** @import { FlameCanvas } from "./flame_canvas.js" */

export class Minimap {
    /** @param {FlameCanvas} graph */
    constructor(graph) {
        this.graph = graph;
        this.canvas = html("canvas");
        this.window = html("div");
        this.element = html("div", { id: "minimap", "aria-hidden": "true" }, this.canvas, this.window);
        const drag = (/** @type {PointerEvent} */ event) => {
            if (event.buttons !== 1) return;
            this.element.setPointerCapture(event.pointerId);
            const { top, height } = this.element.getBoundingClientRect();
            const { scrollHeight, clientHeight } = graph.element;
            graph.element.scrollTop = ((event.clientY - top) / height) * scrollHeight - clientHeight / 2;
        };
        this.element.addEventListener("pointerdown", drag);
        this.element.addEventListener("pointermove", drag);
        graph.element.addEventListener("scroll", () => this.follow());
    }

    paint() {
        const { canvas, element, graph } = this;
        canvas.width = Math.round(element.clientWidth * devicePixelRatio);
        canvas.height = Math.round(element.clientHeight * devicePixelRatio);
        const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        const scale = canvas.width / graph.element.clientWidth;
        const top = (/** @type {number} */ depth) => Math.floor((depth * canvas.height) / graph.rows.length);
        for (const { branch, x, width } of graph.rows.flat()) {
            const { colour, faded } = graph.look(branch);
            // A match stays visible however thin it is.
            const pixels = graph.searching && !faded ? Math.max(width * scale, 2) : width * scale;
            if (pixels < 0.1) continue;
            pen.globalAlpha = faded ? 0.35 : 1;
            pen.fillStyle = colour;
            pen.fillRect(x * scale, top(branch.depth), pixels, Math.max(1, top(branch.depth + 1) - top(branch.depth)));
        }
        this.follow();
    }

    follow() {
        const { scrollTop, scrollHeight, clientHeight } = this.graph.element;
        this.window.style.top = `${(100 * scrollTop) / scrollHeight}%`;
        this.window.style.height = `${(100 * clientHeight) / scrollHeight}%`;
    }
}
