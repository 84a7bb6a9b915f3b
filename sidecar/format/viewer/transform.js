// Live transforms. Each is "verb:pattern", or "rename:pattern\nreplacement", and reshapes the tree.

import { toPattern } from "./words.js";

/** @typedef {import("./tree.js").Shape} Shape */

/** @type {Record<string, string>} */
export const TRANSFORMS = {
    focus: "Focus on",
    hide: "Hide frames",
    drop: "Drop stacks with",
    fold: "Fold callees of",
    recursion: "Collapse recursion",
    rename: "Rename",
};

/** @param {string} text */
export function parseTransform(text) {
    const [, verb = "", pattern = "", replacement = ""] = /^(\w+):(.*)\n?(.*)/.exec(text) ?? [];
    return { verb, pattern, replacement };
}

/**
 * @param {Shape} shape
 * @param {RegExp} pattern
 * @param {string} replacement
 * @returns {Shape}
 */
function rename(shape, pattern, replacement) {
    /** @type {Map<string, number>} */
    const ids = new Map([["", 0]]);
    const renamed = shape.names.map((name) => {
        const text = name && (name.replace(pattern, replacement) || name);
        if (!ids.has(text))
            ids.set(text, ids.size);
        return ids.get(text) ?? 0;
    });
    return { ...shape, names: [...ids.keys()], method: shape.method.map((id) => renamed[id]) };
}

/**
 * Gives nodes new parents. Nodes keep their numbers; `target` says where each one's own weight
 * goes, and is -1 if its stack is left out.
 * @param {Shape} shape
 * @param {string} verb
 * @param {RegExp} pattern
 */
function relink(shape, verb, pattern) {
    const { method } = shape, size = method.length;
    const matches = shape.names.map((name) => pattern.test(name));
    const parent = new Int32Array(size), target = new Int32Array(size);
    target[0] = verb === "focus" ? -1 : 0;
    for (let node = 1; node < size; node++) {
        const up = target[shape.parent[node]], match = matches[method[node]];
        target[node] = node;
        parent[node] = Math.max(up, 0);
        if (up < 0 ? !(verb === "focus" && match) : verb === "drop" && match)
            target[node] = -1;
        else if (verb === "hide" ? match : verb === "fold" && up > 0 && matches[method[up]])
            target[node] = up;
        else if (verb === "recursion" && match)
            for (let outer = up; outer; outer = parent[outer])
                if (method[outer] === method[node]) {
                    parent[node] = parent[outer];
                    break;
                }
    }
    return { parent, target };
}

/**
 * @param {Shape} original
 * @param {string[]} transforms
 */
export function applyTransforms(original, transforms) {
    let shape = original;
    /** @type {Int32Array | null} */
    let target = null;
    for (const { verb, pattern, replacement } of transforms.map(parseTransform)) {
        if (verb === "rename") {
            shape = rename(shape, toPattern(pattern, "g"), replacement);
        } else if (Object.hasOwn(TRANSFORMS, verb)) {
            const step = relink(shape, verb, toPattern(pattern));
            shape = { ...shape, parent: step.parent };
            target = target ? target.map((node) => node < 0 ? node : step.target[node]) : step.target;
        }
    }
    return { shape, target };
}
