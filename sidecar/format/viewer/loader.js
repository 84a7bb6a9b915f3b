// The only script that the page holds as plain text. It unpacks the viewer and the profile, which
// are gzipped, and starts the viewer. The Content-Security-Policy names both scripts by hash.

/** @param {string} id */
function unpack(id) {
    const text = /** @type {HTMLElement} */ (document.getElementById(id)).textContent ?? "";
    const plain = atob(text), bytes = new Uint8Array(plain.length);
    for (let i = 0; i < plain.length; i++)
        bytes[i] = plain.charCodeAt(i);
    const gzip = new DecompressionStream("gzip"), writer = gzip.writable.getWriter();
    // A failure reaches the reading side too.
    writer.write(bytes).then(() => writer.close()).catch(() => {});
    return new Response(gzip.readable).arrayBuffer();
}

async function startViewer() {
    const [viewer, profile] = await Promise.all([unpack("flamecar-viewer"), unpack("flamecar-profile")]);
    const [markup, code] = new TextDecoder().decode(viewer).split("\0");
    document.body.innerHTML = markup;
    const script = document.createElement("script");
    script.textContent = code;
    document.body.append(Object.assign(script, { profile }));
    // A copy saved from the browser must start from the loader too.
    script.remove();
}

addEventListener("DOMContentLoaded", () => startViewer().catch((error) => {
    document.body.textContent = `This page is damaged, or the browser is older than 2023: ${error}`;
}));
