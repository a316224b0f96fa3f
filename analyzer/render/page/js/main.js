// Reads the data, and shows the view that the URL names.

import { isDark } from "./colours.js";
import { countersView } from "./counters.js";
import { byId, emptyState, focusInside, hideTip, html } from "./dom.js";
import { FlameView } from "./flame.js";
import { functionsView } from "./functions.js";
import { histogramsView } from "./histograms.js";
import { locksView } from "./locks.js";
import { memoryView } from "./memory.js";
import { overviewView } from "./overview.js";
import { Scope } from "./scope.js";
import { scopeBar } from "./scope_bar.js";
import { amendState, navigate, readState, SCOPE_KEYS, stateLink } from "./state.js";
import { threadsView } from "./threads.js";

/** @import { State } from "./state.js" */
/** @import { Profile, View } from "./types.js" */

/** @type {{ name: string, title: string, compares?: boolean, make: (scope: Scope, state: State) => View }[]} */
const VIEWS = [
    { name: "overview", title: "Overview", compares: true, make: overviewView },
    { name: "flame", title: "Flame graph", compares: true, make: (scope, state) => new FlameView(scope, state) },
    { name: "functions", title: "Functions", compares: true, make: functionsView },
    { name: "memory", title: "Memory", make: memoryView },
    { name: "locks", title: "Locks", make: locksView },
    { name: "threads", title: "Threads", make: threadsView },
    { name: "histograms", title: "Histograms", make: histogramsView },
    { name: "counters", title: "Counters", make: countersView },
];

async function loadProfile() {
    const text = atob(byId("data").textContent);
    const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
    const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    /** @type {Profile} */
    const profile = await new Response(unpacked).json();
    const { nodes, places, tables } = profile;
    // Long lists are stored as text, and nodes as differences, which compress better.
    for (const columns of [nodes, ...tables.map(({ rows }) => rows)])
        for (const [name, list] of Object.entries(columns)) Object.assign(columns, { [name]: JSON.parse(`[${list}]`) });
    nodes.depth = new Uint32Array(nodes.parent.length);
    nodes.parent.forEach((distance, node) => {
        nodes.parent[node] = node - distance;
        nodes.depth[node] = distance > node ? 1 : nodes.depth[node - distance] + 1;
    });
    nodes.function = nodes.place.map((place) => places[place].function);
    for (const { node } of tables.map(({ rows }) => rows)) for (let i = 1; i < node.length; i++) node[i] += node[i - 1];
    return profile;
}

class Page {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.tabs = VIEWS.filter(({ compares }) => compares || !profile.comparison).map((view) => {
            return { ...view, link: html("a", { id: `tab-${view.name}` }, view.title) };
        });
        /** @type {View | null} */
        this.view = null;
        /** @type {State} */
        this.state = {};
        this.scope = new Scope(profile, {});
        this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
        const others = profile.report.processes.length - 1;
        const more = others > 0 ? ` · ${others} more ${others === 1 ? "process" : "processes"}` : "";
        byId("program").textContent = profile.program;
        byId("command").textContent = byId("command").title = profile.command + more;
        byId("tabs").append(...this.tabs.map(({ link }) => link));
        byId("top").hidden = false;
    }

    /** @param {State} state */
    showScope(state) {
        if (SCOPE_KEYS.some((key) => state[key] !== this.state[key])) this.scope = new Scope(this.profile, state);
        const dark = state.theme ? state.theme === "dark" : this.prefersDark.matches;
        document.documentElement.dataset.theme = dark ? "dark" : "light";
        byId("theme").textContent = dark ? "Light" : "Dark";
        byId("scope").replaceChildren(html("div", {}, ...scopeBar(this.scope)));
    }

    /** Makes the view anew, unless it can follow the change by itself. */
    show() {
        const state = readState();
        const keys = /** @type {(keyof State)[]} */ (Object.keys({ ...state, ...this.state }));
        const tab = this.tabs.find(({ name }) => name === state.view) ?? this.tabs[0];
        const focused = document.activeElement;
        hideTip();
        this.showScope(state);
        if (!this.view || keys.some((key) => state[key] !== this.state[key] && !this.view?.liveKeys?.includes(key))) {
            this.view = tab.make(this.scope, state);
            byId("view").replaceChildren(this.view.element);
        }
        if (state.view !== this.state.view) scrollTo(0, 0);
        this.state = state;
        this.view.update?.(state);
        for (const { name, link } of this.tabs) {
            link.href = stateLink({ view: name, sort: "" });
            link.ariaCurrent = name === tab.name ? "page" : null;
        }
        const search = document.querySelector("input");
        if (search && search !== document.activeElement) search.value = state.search ?? "";
        if (focused && !focused.isConnected) this.replaceFocus(focused);
        document.body.dataset.shown = location.hash;
    }

    /**
     * A picker is put back itself, since it remembers the letters that are being typed into it.
     * @param {Element} gone
     */
    replaceFocus(gone) {
        let heir = document.getElementById(gone.matches(".cause") ? "tracks" : gone.id);
        if (heir instanceof HTMLSelectElement && gone instanceof HTMLSelectElement && heir.length === gone.length) {
            gone.value = heir.value;
            heir.replaceWith((heir = gone));
        }
        if (heir) heir.focus({ preventScroll: true });
        else focusInside(byId("tabs"));
    }

    escape() {
        const search = document.querySelector("input");
        if (!search?.value) return navigate({ zoom: "" });
        search.value = "";
        amendState({ search: "" });
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
        if (
            event.defaultPrevented ||
            event.ctrlKey ||
            event.metaKey ||
            event.altKey ||
            byId("keys").hasAttribute("open")
        )
            return;
        /** @type {Record<string, (() => void) | undefined>} */
        const shortcuts = {
            ...Object.fromEntries(this.tabs.map(({ link }, i) => [i + 1, () => link.click()])),
            "/": () => document.querySelector("input")?.select(),
            "?": () => byId("keys-button").click(),
            m: () => document.getElementById("metric")?.focus(),
            r: () => document.getElementById("reverse")?.click(),
            t: () => byId("theme").click(),
        };
        const onControl = event.target instanceof Element && event.target.matches("a, button, summary");
        if (event.key === "Escape") {
            this.escape();
            if (typing) event.target.blur();
        } else if (event.key === "Enter" && event.target instanceof HTMLInputElement) {
            event.target.blur();
        } else if (typing || (onControl && event.key === "Enter")) {
            return;
        } else if (shortcuts[event.key]) {
            shortcuts[event.key]?.();
        } else if (!this.view?.press?.(event.key)) {
            return;
        }
        event.preventDefault();
    }
}

/** @param {Profile} profile */
function start(profile) {
    const page = new Page(profile);
    page.prefersDark.addEventListener("change", () => {
        page.view = null;
        page.show();
    });
    byId("theme").addEventListener("click", () => amendState({ theme: isDark() ? "light" : "dark" }));
    byId("keys-button").addEventListener("click", () => document.querySelector("dialog")?.showModal());
    addEventListener("hashchange", () => page.show());
    addEventListener("resize", () => page.view?.update?.(page.state));
    addEventListener("keydown", (event) => page.press(event));
    addEventListener("scroll", hideTip, true);
    page.show();
}

loadProfile().then(start, (error) => {
    const advice = `The file is damaged, or this browser is from before 2023 (${error}).`;
    byId("fallback").firstElementChild?.replaceWith(emptyState("The graphs cannot be shown", advice));
});
