// Colours of frames. Hues come with the data, so the page and the SVG agree; the theme sets the lightness.

/** @import { Origin } from "./types.js" */

export function isDark() {
    return document.documentElement.dataset.theme === "dark";
}

/**
 * @param {Pick<Origin, "hue" | "saturation">} origin
 * @param {{ shade: number, drift: number }} tint How much closer to the background, and how far from the hue.
 */
export function originColour({ hue, saturation }, { shade, drift } = { shade: 0, drift: 0 }) {
    return isDark()
        ? `hsl(${hue + drift} ${saturation * 0.72}% ${34 - shade}%)`
        : `hsl(${hue + drift} ${saturation}% ${76 + shade}%)`;
}

/**
 * Red for growth and blue for shrinkage, the stronger the larger the part that changed.
 * @param {number} before
 * @param {number} after
 */
export function changeColour(before, after) {
    if (before === after) return isDark() ? "hsl(220 6% 25%)" : "hsl(0 0% 89%)";
    const strength = Math.sqrt(Math.abs(after - before) / Math.max(before, after));
    const hue = after > before ? 4 : 214;
    const saturation = 20 + 65 * strength;
    return isDark()
        ? `hsl(${hue} ${saturation * 0.75}% ${25 + 17 * strength}%)`
        : `hsl(${hue} ${saturation}% ${89 - 22 * strength}%)`;
}

export function matchColour() {
    return isDark() ? "hsl(292 60% 44%)" : "hsl(292 90% 78%)";
}

/** @param {number} index */
export function seriesColour(index) {
    return `var(--series-${index % 8})`;
}
