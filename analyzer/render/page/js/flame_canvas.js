// Lays out and paints a FlameTree. The canvas is only as tall as the window: deep graphs scroll beneath it.

import { html } from "./dom.js";
import { briefName } from "./format.js";
import { lineage } from "./tree.js";

/** @import { Attributes } from "./dom.js" */
/** @import { Branch, FlameTree } from "./tree.js" */
/** @typedef {{ branch: Branch, x: number, width: number }} Box */
/** @typedef {{ label: string, colour: string, faded: boolean }} Look */

const ROW_PIXELS = 18;
const NARROWEST_BOX_PIXELS = 0.5;
const LABEL_PADDING_PIXELS = 4;
const TRUNK_SHARE = 0.9;
const WIDE_SHARE = 0.02;
const SHORTEST_LABEL = 4;

/**
 * Shortens a name to `room` characters. Template arguments go first and outer scopes next, since the end of a
 * name says the most.
 * @param {string} name
 * @param {number} room
 */
function fitLabel(name, room) {
    if (name.length <= room) return name;
    const offset = /\+0x[\da-f]+$/.exec(name)?.[0];
    if (offset && offset.length + SHORTEST_LABEL <= room) return `${name.slice(0, room - offset.length - 1)}…${offset}`;
    const scopes = briefName(name).split("::");
    while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
    const label = scopes.join("::");
    return label.length <= room ? label : `${label.slice(0, room - 1)}…`;
}

export class FlameCanvas {
    /**
     * @param {(branch: Branch) => Look} look
     * @param {Attributes} attributes
     */
    constructor(look, attributes) {
        this.look = look;
        this.canvas = html("canvas");
        this.sheet = html("div", {}, this.canvas);
        this.element = html("div", { class: "flames", ...attributes }, this.sheet);
        this.element.addEventListener("scroll", () => this.paint());
        /** @type {Box[][]} By depth, from left to right. */
        this.rows = [];
        /** @type {Branch | null} */
        this.selected = null;
        this.zoomDepth = 0;
        this.searching = false;
    }

    /**
     * @param {FlameTree} tree
     * @param {Branch} zoom The branch that fills the width.
     */
    layOut(tree, zoom) {
        const width = this.element.clientWidth;
        const scale = width / zoom.width;
        this.zoomDepth = zoom.depth;
        this.rows = lineage(zoom).map((branch) => [{ branch, x: 0, width }]);
        for (let above = this.rows[zoom.depth]; ;) {
            /** @type {Box[]} */
            const row = [];
            for (const box of above) {
                let x = box.x;
                for (const branch of tree.children(box.branch)) {
                    if (branch.width * scale < NARROWEST_BOX_PIXELS) break;
                    row.push({ branch, x, width: branch.width * scale });
                    x += branch.width * scale;
                }
            }
            if (row.length === 0) break;
            this.rows.push((above = row));
        }
        this.sheet.style.height = `${this.rows.length * ROW_PIXELS}px`;
    }

    get overflows() {
        return this.rows.length * ROW_PIXELS > this.element.clientHeight;
    }

    /** Scrolls past the calls that nearly all stacks share, as far as that brings wide frames into view. */
    skipTrunk() {
        const { clientWidth, clientHeight } = this.element;
        const fork = this.rows.findIndex((row) => row[0].width < clientWidth * TRUNK_SHARE);
        const lastWide = this.rows.findLastIndex((row) => row.some(({ width }) => width > clientWidth * WIDE_SHARE));
        const trunkPixels = ((fork < 0 ? this.rows.length : fork) - 3) * ROW_PIXELS;
        this.element.scrollTop = Math.min(
            trunkPixels,
            (lastWide + 3 - Math.floor(clientHeight / ROW_PIXELS)) * ROW_PIXELS,
        );
    }

    paint() {
        const { canvas, element } = this;
        const height = Math.min(element.clientHeight, this.rows.length * ROW_PIXELS);
        canvas.width = Math.round(element.clientWidth * devicePixelRatio);
        canvas.height = Math.round(height * devicePixelRatio);
        canvas.style.height = `${height}px`;
        const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        const style = getComputedStyle(element);
        pen.scale(devicePixelRatio, devicePixelRatio);
        pen.translate(0, -element.scrollTop);
        pen.font = `${style.fontSize} ${style.fontFamily}`;
        pen.textBaseline = "middle";
        pen.strokeStyle = style.color;
        pen.lineWidth = 2;
        const ink = { colour: style.color, letterPixels: pen.measureText("m").width };
        const first = Math.max(0, Math.floor(element.scrollTop / ROW_PIXELS));
        for (const row of this.rows.slice(first, first + Math.ceil(height / ROW_PIXELS) + 1)) {
            for (const box of row) this.paintBox(pen, box, ink);
        }
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {Box} box
     * @param {{ colour: string, letterPixels: number }} ink
     */
    paintBox(pen, { branch, x, width }, ink) {
        const { label, colour, faded } = this.look(branch);
        const y = branch.depth * ROW_PIXELS;
        const dim = faded || branch.depth < this.zoomDepth;
        const left = Math.round(x);
        const pixels = Math.max(1, Math.round(x + width) - left - (width > 3 ? 1 : 0));
        pen.globalAlpha = dim ? 0.45 : 1;
        pen.fillStyle = colour;
        pen.fillRect(left, y, pixels, ROW_PIXELS - 1);
        pen.globalAlpha = 1;
        if (branch === this.selected) pen.strokeRect(left + 1, y + 1, Math.max(pixels - 2, 0), ROW_PIXELS - 3);

        const room = Math.floor((width - 2 * LABEL_PADDING_PIXELS) / ink.letterPixels);
        if (room < Math.min(SHORTEST_LABEL, label.length)) return;
        pen.globalAlpha = dim ? 0.7 : 1;
        pen.fillStyle = ink.colour;
        pen.fillText(
            fitLabel(label, room),
            left + LABEL_PADDING_PIXELS,
            y + ROW_PIXELS / 2,
            pixels - LABEL_PADDING_PIXELS,
        );
    }

    /** @param {MouseEvent} event */
    branchAt(event) {
        const { left, top } = this.sheet.getBoundingClientRect();
        const x = event.clientX - left;
        const row = this.rows[Math.floor((event.clientY - top) / ROW_PIXELS)];
        return row?.find((box) => x >= box.x && x < box.x + box.width)?.branch;
    }

    /**
     * The drawn branch that an arrow key leads to.
     * @param {Branch} from
     * @param {string} key
     */
    neighbour(from, key) {
        if (key === "ArrowUp") return from.parent ?? undefined;
        if (key === "ArrowDown") return this.rows[from.depth + 1]?.find((box) => box.branch.parent === from)?.branch;
        const row = this.rows[from.depth] ?? [];
        return row[row.findIndex((box) => box.branch === from) + (key === "ArrowLeft" ? -1 : 1)]?.branch;
    }

    /**
     * Scrolls, if it must, to show the branch and some of what is below it.
     * @param {Branch} branch
     */
    reveal(branch) {
        const { element } = this;
        const y = branch.depth * ROW_PIXELS;
        const margin = Math.min(6 * ROW_PIXELS, element.clientHeight / 2);
        if (y < element.scrollTop || y + margin > element.scrollTop + element.clientHeight) {
            element.scrollTop = y - 3 * ROW_PIXELS;
        }
    }
}
