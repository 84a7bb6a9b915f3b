// The keyboard. One table gives both the bindings and the help.

import { currentView, showHelp, toggleOrder, toggleTheme, VIEWS } from "./controls.js";
import { transformMethod } from "./details.js";
import { byId, inputById, make } from "./dom.js";
import { setState, state } from "./state.js";

/**
 * @param {import("./model.js").Model} model
 * @param {import("./graph.js").Graph} graph
 * @param {import("./timeline.js").Timeline} timeline
 * @returns {[keys: string[], help: string, run: (which: number) => void][]}
 */
function keyBindings(model, graph, timeline) {
    const onMethod = (/** @type {(name: string) => void} */ run) => {
        const name = graph.cursor?.parent && currentView(model) !== "table" ? graph.boxes.name(graph.cursor) : state.method;
        if (name)
            run(name);
    };
    const { events } = model;
    return [
        [["ArrowLeft", "ArrowRight"], "Previous or next sibling", (which) => graph.move(2 * which - 1, 0)],
        [["ArrowDown", "ArrowUp"], "Caller, or widest callee", (which) => graph.move(0, 2 * which - 1)],
        [["Enter"], "Zoom to the frame", () => graph.cursor && graph.zoomTo([graph.cursor])],
        [["Escape"], "Close the details, else clear the search, else zoom out",
            () => setState(state.method ? { method: "" } : state.search ? { search: "" } : { zoom: "" })],
        [["/"], "Search", () => inputById("search").select()],
        [["n", "N"], "Next or previous match", (which) => graph.visitMatch(1 - 2 * which)],
        [["1", "2", "3", "4"], "Flame, icicle, bottom-up, methods", (which) => setState({ view: Object.keys(VIEWS)[which] })],
        [["e"], "Next event", () => setState({ event: events[(events.indexOf(model.event) + 1) % events.length]?.name ?? "" })],
        [["[", "]"], "Earlier or later time range", (which) => timeline.shift(2 * which - 1)],
        [["d"], "Details: callers, callees and lines", () => onMethod((method) => setState({ method }))],
        [["f", "h", "x", "r"], "Focus on the method, hide it, drop its stacks, collapse its recursion",
            (which) => onMethod((name) => transformMethod(["focus", "hide", "drop", "recursion"][which], name))],
        [["u"], "Undo the last transform", () => setState({ transform: state.transform.slice(0, -1) })],
        [["c"], "Copy the name", () => onMethod((name) => navigator.clipboard?.writeText(name))],
        [["o"], "Order by name or by width", () => toggleOrder(model)],
        [["t"], "Light or dark", toggleTheme],
        [["?"], "This help", showHelp],
    ];
}

/** @param {Parameters<typeof keyBindings>} parts */
export function connectKeys(...parts) {
    const [model, graph] = parts, bindings = keyBindings(...parts);
    /** @type {Record<string, string>} */
    const signs = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
    byId("bindings").append(...bindings.flatMap(([keys, help]) =>
        [make("dt", ...keys.map((key) => make("kbd", signs[key] ?? key))), make("dd", help)]));
    addEventListener("keydown", (event) => {
        const target = /** @type {HTMLElement} */ (event.target), menu = document.querySelector("details[open]");
        const drawn = currentView(model) !== "table", command = event.ctrlKey || event.metaKey;
        const key = command && event.key === "f" && drawn ? "/" : command || event.altKey && !event.key.match(/[[\]]/) ? "" : event.key;
        if (byId("help").hasAttribute("open"))
            return;
        if (key === "Escape" && menu)
            return menu.removeAttribute("open");
        if (target.matches("input, select") && !command) {
            if (target.id === "search" && (key === "Enter" || key === "Escape"))
                target.blur();
            if (target.id === "search" && key === "Enter" && drawn)
                graph.visitMatch(1);
            return;
        }
        if (key === "Enter" && target.matches("button, summary") || !drawn && /^(Arrow|Enter|n$)/i.test(key))
            return;
        const binding = bindings.find(([keys]) => keys.includes(key));
        if (!binding)
            return;
        event.preventDefault();
        if (key.startsWith("Arrow"))
            byId("graph").focus();
        binding[2](binding[0].indexOf(key));
    });
}
