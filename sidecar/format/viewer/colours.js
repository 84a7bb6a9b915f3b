// Colours. A kind of frame has a hue; packages vary within it, and methods in lightness.

/** @type {Record<string, [label: string, hue: number, saturation: number, lightness: number]>} */
const KINDS = {
    java: ["Java", 128, 48, 70],
    compiled: ["Java, compiled", 128, 48, 70],
    inlined: ["Java, inlined", 178, 48, 70],
    c1: ["Java, C1", 82, 55, 72],
    interpreted: ["Java, interpreted", 215, 72, 80],
    stub: ["JVM stub", 32, 35, 74],
    jvm: ["JVM", 48, 80, 68],
    native: ["Native", 8, 82, 76],
    kernel: ["Kernel", 27, 92, 68],
    class: ["Class", 255, 65, 82],
    thread: ["Thread", 215, 22, 78],
    note: ["Unattributed", 0, 0, 78],
};

export const theme = { dark: false, ink: "", muted: "", paper: "", accent: "", match: "", line: "" };

/** @param {string} chosen "light", "dark", or "" for the system's. */
export function applyTheme(chosen) {
    const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    document.documentElement.className = dark ? "dark" : "";
    Object.assign(theme, dark ?
        { dark, paper: "#15181d", ink: "#eef0f3", muted: "#98a1ad", accent: "#ff8a4c", match: "#c23bd6", line: "#2e343d" } :
        { dark, paper: "#ffffff", ink: "#16191d", muted: "#5d6672", accent: "#e2590b", match: "#f08cff", line: "#dfe2e7" });
}

/**
 * @param {number} hue
 * @param {number} saturation
 * @param {number} lightness As in the light theme.
 */
function shade(hue, saturation, lightness) {
    return theme.dark ? `hsl(${hue | 0},${saturation * 0.7 | 0}%,${35 + (72 - lightness) * 0.55 | 0}%)` :
        `hsl(${hue | 0},${saturation | 0}%,${lightness | 0}%)`;
}

/**
 * A number from -1 to 1, from the few characters before `end`.
 * @param {string} text
 * @param {number} end
 */
function scatter(text, end) {
    let hash = 0;
    for (let i = Math.max(0, end - 8); i < end; i++)
        hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
    return hash / 2 ** 31;
}

/** @param {string} kind */
export function kindLabel(kind) {
    return (KINDS[kind] ?? KINDS.note)[0];
}

/** @param {string} kind */
export function kindColour(kind, name = "") {
    const style = KINDS[kind] ?? KINDS.note, spread = kind === "java" ? 38 : 10;
    return shade(style[1] + spread * scatter(name, name.lastIndexOf("/")), style[2], style[3] + 4 * scatter(name, name.length));
}

/**
 * Red for more and blue for less; code that is new or has vanished has a hue of its own.
 * @param {number} after
 * @param {number} before On the same scale.
 */
export function changeColour(after, before) {
    if (!after || !before)
        return after ? shade(32, 95, 64) : shade(262, 62, 76);
    const strength = Math.min(1, Math.abs(Math.log2(after / before)) / 1.5) ** 0.7;
    return shade(after > before ? 2 : 213, 90 * Math.min(1, 2.5 * strength), 90 - 22 * strength);
}
