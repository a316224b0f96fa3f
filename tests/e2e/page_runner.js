// Runs a page's own script with just enough of a document around it, so that its figures can be read with no browser.
// Each line of input is JSON: {"path"} opens a page, {"state"} moves in it. Each is answered with the page, as XML.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const escapeText = (text) => text.replace(/[<&"]/g, (letter) => `&#${letter.charCodeAt(0)};`);

/** Takes any drawing call, and measures everything as 8 pixels. */
const pen = new Proxy({}, { get: () => () => ({ width: 8 }), set: () => true });

class Element {
    constructor(tag) {
        Object.assign(this, { tag, attributes: {}, listeners: {}, nodes: [], style: {}, dataset: {} });
        Object.assign(this, { clientWidth: 1000, clientHeight: 400, scrollTop: 0 });
    }
    get children() {
        return this.nodes.filter((node) => node instanceof Element);
    }
    get childElementCount() {
        return this.children.length;
    }
    get firstElementChild() {
        return this.children[0];
    }
    setAttribute(name, value) {
        this.attributes[name] = value;
    }
    addEventListener(name, listener) {
        this.listeners[name] = listener;
    }
    append(...nodes) {
        for (const node of nodes) this.nodes.push(node);
    }
    appendChild(node) {
        this.nodes.push(node);
        return node;
    }
    replaceChildren(...nodes) {
        this.nodes = nodes;
    }
    getContext() {
        return pen;
    }
    /** Opens each finding, as a click does. */
    unfold() {
        if (this.attributes.id !== "findings") return this.children.forEach((child) => child.unfold());
        for (const item of this.children) item.firstElementChild.firstElementChild.listeners.click();
    }
    toString() {
        const attributes = Object.entries(this.attributes).map(([name, value]) => ` ${name}="${escapeText(value)}"`);
        const nodes = this.tag === "svg" ? [] : this.nodes;
        const content = nodes.map((node) => (node instanceof Element ? node : escapeText(node)));
        return `<${this.tag}${attributes.join("")}>${content.join("")}</${this.tag}>`;
    }
}

/** By the text of the script, so that it is compiled once. */
const compiled = new Map();

/** Returns a function that shows a state. */
async function open(path) {
    const page = readFileSync(path, "utf8");
    const script = /<script type="module">(.*?)<\/script>/s.exec(page)[1];
    const elements = {};
    const byId = (id) => (elements[id] ??= new Element("div"));
    byId("data").textContent = /<script id="data"[^>]*>([^<]*)/.exec(page)[1];
    const listeners = {};
    const window = {
        document: {
            createElement: (tag) => new Element(tag),
            createElementNS: (_, tag) => new Element(tag),
            getElementById: byId,
            querySelector: () => null,
            documentElement: new Element("html"),
            body: new Element("body"),
        },
        location: { hash: "" },
        devicePixelRatio: 1,
        matchMedia: () => new Element("media"),
        getComputedStyle: () => ({}),
        scrollTo: () => {},
        addEventListener: (name, listener) => (listeners[name] = listener),
    };
    const body = script.replace(/^export /gm, "").replace(/^loadProfile\(\)/m, "return $&");
    if (!compiled.has(body)) compiled.set(body, new Function(...Object.keys(window), body));
    await compiled.get(body)(...Object.values(window));
    return (state, unfold) => {
        window.location.hash = `#${new URLSearchParams(state)}`;
        listeners.hashchange();
        if (unfold) byId("view").unfold();
        return `<page><scope>${byId("scope")}</scope><view>${byId("view")}</view></page>`;
    };
}

let show;
for await (const line of createInterface({ input: process.stdin })) {
    const { path, state = {}, unfold } = JSON.parse(line);
    try {
        if (path) show = await open(path);
        console.log(JSON.stringify({ page: show(state, unfold) }));
    } catch (error) {
        console.log(JSON.stringify({ error: error.stack }));
    }
}
