// The pickers of threads, their states and pods. Each choice shows its share, so that a hot one stands out.

import { button, byId, inputById, make } from "./dom.js";
import { setState, state } from "./state.js";
import { shareCell } from "./table.js";
import { exactPattern } from "./words.js";

/** @typedef {{label: string, value: string, weight: number, count: number}} Choice */

const MOST_CHOICES = 300;

/**
 * Choices of one value are summed.
 * @param {[label: string, value: string, weight: number][]} items
 */
function sumChoices(items) {
    /** @type {Map<string, Choice>} */
    const choices = new Map();
    for (const [label, value, weight] of items.filter((item) => item[2])) {
        const choice = choices.get(value) ?? { label, value, weight: 0, count: 0 };
        choices.set(value, { ...choice, weight: choice.weight + weight, count: choice.count + 1 });
    }
    return [...choices.values()];
}

/**
 * @param {import("./model.js").Model} model
 * @param {"threads" | "doing" | "pod"} key
 * @param {Choice[]} choices
 * @param {Float64Array} weights
 */
function fillPicker(model, key, choices, weights) {
    const whole = weights.reduce((sum, weight) => sum + weight, 0);
    const all = { label: "All", value: "", weight: whole, count: 1 };
    const rows = [all, ...choices.sort((a, b) => b.weight - a.weight)].map(({ label, value, weight, count }) =>
        make(value === state[key] ? "tr.chosen" : "tr", shareCell(weight, whole), make("td.muted", model.amount(weight)),
            make("td.name", button(label + (count > 1 && key === "threads" ? ` (${count})` : ""), () => {
                byId(`${key}-picker`).removeAttribute("open");
                setState({ [key]: value });
            }))));
    byId(`${key}-list`).replaceChildren(...rows.slice(0, MOST_CHOICES),
        rows.length > MOST_CHOICES ? make("tr", make("td"), make("td"), make("td.name.muted", `${rows.length - MOST_CHOICES} smaller ones`)) : "");
}

/** @param {import("./model.js").Model} model */
export function showPickers(model) {
    const { meta, selection: { byThread, bySource, byState } } = model;
    const isOpen = (/** @type {string} */ key) => byId(`${key}-picker`).hasAttribute("open");
    byId("threads-picker").hidden = !meta.threads.some(([name]) => name);
    byId("pod-picker").hidden = Boolean(meta.before) || meta.sources.filter(Boolean).length < 2;
    byId("doing-picker").hidden = model.event.name !== "wall" || !state.doing && !byState.subarray(1).some(Boolean);
    if (inputById("threads").value !== state.threads)
        inputById("threads").value = state.threads;
    if (isOpen("threads")) {
        const threads = sumChoices(meta.threads.map(([name], i) => [name || "(no thread)", exactPattern(name), byThread[i]]));
        const pools = sumChoices(threads.filter(({ label }) => /\d/.test(label)).map(({ label, value, weight }) =>
            [label.replace(/\d+(?=\D*$)/, "*"), value.replace(/\d+(?=\D*$)/, "\\d+"), weight]));
        fillPicker(model, "threads", [...pools.filter(({ count }) => count > 1), ...threads], byThread);
    }
    if (isOpen("pod"))
        fillPicker(model, "pod", sumChoices(meta.sources.map((name, i) => [name, name, name ? bySource[i] : 0])), bySource);
    if (isOpen("doing"))
        fillPicker(model, "doing", sumChoices(meta.states.map((name, i) => [name, name, byState[i]])), byState);
}
