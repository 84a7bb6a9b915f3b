// Building the page. Text from the profile only ever becomes text nodes.

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
    return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} tag A tag name, then any classes, as in "span.muted".
 * @param {...(Node | string)} children
 */
export function make(tag, ...children) {
    const [name, ...classes] = tag.split(".");
    const element = document.createElement(name);
    element.classList.add(...classes);
    element.append(...children);
    return element;
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} title
 */
export function button(label, onclick, title = "") {
    return Object.assign(make("button", label), { onclick, title });
}

/** @param {string} colour */
export function swatch(colour) {
    const element = make("i.swatch");
    element.style.background = colour;
    return element;
}

/**
 * Sizes a canvas, in CSS pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function startDrawing(canvas, width, height) {
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const wide = Math.round(width * devicePixelRatio), high = Math.round(height * devicePixelRatio);
    if (canvas.width !== wide || canvas.height !== high)
        Object.assign(canvas, { width: wide, height: high });
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    return pen;
}

/**
 * Shows lines beside the pointer, or nothing.
 * @param {MouseEvent} [event]
 * @param {Node[]} [lines]
 */
export function showTip(event, lines) {
    const tip = byId("tip");
    tip.hidden = !event || !lines;
    if (!event || !lines)
        return;
    tip.replaceChildren(...lines);
    const below = event.clientY + 18, fits = below + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 10}px`;
}
