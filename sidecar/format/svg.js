// Zooms an SVG flame graph to the frame that is clicked. The root frame zooms out again.

const svgFrames = [.../** @type {NodeListOf<SVGSVGElement>} */ (document.querySelectorAll("#frames > svg"))].map((element) => ({
    element,
    left: element.x.baseVal.valueInSpecifiedUnits,
    width: element.width.baseVal.valueInSpecifiedUnits,
    name: element.firstChild?.textContent?.split("\n")[0] ?? "",
}));

for (const zoom of svgFrames)
    zoom.element.onclick = () => {
        const pixels = svgFrames[0].element.ownerSVGElement?.width.baseVal.value ?? 0;
        for (const { element, left, width, name } of svgFrames) {
            const from = Math.max(0, (left - zoom.left) / zoom.width);
            const span = Math.max(0, Math.min(1, (left + width - zoom.left) / zoom.width) - from);
            const letters = span * pixels / 7;
            element.setAttribute("x", `${100 * from}%`);
            element.setAttribute("width", `${100 * span}%`);
            /** @type {Node} */ (element.lastChild).textContent =
                letters < 3 ? "" : name.length > letters ? name.replace(/.*\/(?=.*\.)/, "") : name;
        }
    };
