// Memory: who held it.

import { emptyState, html, recordCommand } from "./dom.js";
import { sitesCard } from "./sites.js";

/** @import { Profile, View } from "./types.js" */

/**
 * @param {Profile} profile
 * @returns {View}
 */
export function memoryView(profile) {
    const sites = ["peak-bytes", "leak-bytes", "live-bytes", "mapped-bytes"].map((name) => sitesCard(profile, name));
    const empty = emptyState("No memory was recorded", "It needs the heap event:", recordCommand("heap"));
    return { element: html("div", {}, sites.some(Boolean) ? html("div", { class: "columns" }, ...sites) : empty) };
}
