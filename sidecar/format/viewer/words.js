// Quantities and names as people read them. Intl is avoided: its first use delays the first paint.

/** @param {number} value */
export function countText(value) {
    return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} value Three significant digits are kept. */
export function roughText(value) {
    return value >= 100 ? countText(value) : String(Number(value.toPrecision(3)));
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
    const percent = whole ? 100 * part / whole : 0;
    return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(percent < 10 ? 2 : 1)}%`;
}

/** @type {Record<string, [number, string][]>} */
const UNIT_STEPS = {
    ns: [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
    bytes: [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
};

/**
 * @param {number} value
 * @param {string} unit "ns", "bytes" or "samples"
 */
export function amountText(value, unit) {
    const steps = UNIT_STEPS[unit];
    if (!steps)
        return `${roughText(value)} ${value === 1 ? "sample" : "samples"}`;
    const [size, name] = steps.find(([step]) => value >= step) ?? steps[steps.length - 1];
    return `${roughText(value / size)} ${name}`;
}

/**
 * @param {number} perSecond
 * @param {import("./data.js").EventType} event
 */
export function rateText(perSecond, event) {
    if (event.unit === "ns")
        return `${roughText(perSecond / 1e9)} ${event.name === "cpu" ? "cores" : "threads"}`;
    return `${amountText(perSecond, event.unit)}/s`;
}

/** @param {number} unixNs As "2027-01-02 09:11:58". */
export function dateText(unixNs) {
    return new Date(unixNs / 1e6).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {string} name The length of its package, namespace or folder, with the separator. */
export function packageLength(name) {
    return /^(?:[\w$-]*\/)+(?=[^/]*\.)|^(?:[a-z_][\w-]*\.)+(?=[A-Z][^.]*\.|[^./]*\/)/.exec(name)?.[0].length ?? 0;
}

/** @param {string} text A pattern that matches this text alone. */
export function exactPattern(text) {
    return `^${escapePattern(text)}$`;
}

/** @param {string} text */
function escapePattern(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Text that is not a regular expression, such as "byte[", stands for itself. Case counts only if
 * the pattern has a capital letter or names one frame exactly.
 * @param {string} text
 */
export function toPattern(text, flags = "") {
    const all = /[A-Z]|^\^.*\$$/.test(text) ? flags : `${flags}i`;
    try {
        return new RegExp(text, all);
    } catch {
        return new RegExp(escapePattern(text), all);
    }
}
