// Click to zoom in the standalone flame graph. Without scripts the graph still shows, with its tooltips.

const LETTER_PIXELS = 7.3;
const PADDING_PIXELS = 4;

const boxes = [...document.querySelectorAll("g")].map((group) => {
    const rect = /** @type {SVGRectElement} */ (group.querySelector("rect"));
    const text = /** @type {SVGTextElement} */ (group.querySelector("text"));
    const title = group.querySelector("title")?.textContent ?? "";
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    return { group, rect, text, x, y, width, name: title.slice(0, title.lastIndexOf(" (")) };
});

/** @param {(typeof boxes)[number]} zoom */
function zoomTo(zoom) {
    const [root] = boxes;
    const scale = root.width / zoom.width;
    for (const { group, rect, text, x, y, width, name } of boxes) {
        const left = Math.max(x, zoom.x);
        const overlap = Math.min(x + width, zoom.x + zoom.width) - left;
        const pixels = Math.max(0, overlap * scale);
        const room = Math.floor((pixels - 2 * PADDING_PIXELS) / LETTER_PIXELS);
        // Neighbours can overlap by the rounding of their coordinates.
        group.style.display = overlap > 0.01 ? "" : "none";
        group.style.opacity = y < zoom.y ? "0.5" : "";
        rect.setAttribute("x", `${root.x + (left - zoom.x) * scale}`);
        rect.setAttribute("width", `${pixels}`);
        text.setAttribute("x", `${root.x + (left - zoom.x) * scale + PADDING_PIXELS}`);
        text.textContent = name.length <= room ? name : room < 4 ? "" : `${name.slice(0, room - 1)}…`;
    }
}

for (const box of boxes) box.group.addEventListener("click", () => zoomTo(box));
