// The page that `flamecar serve` offers: takes, lists, opens and compares captures. What the API
// returns may have come from the JVM, so it reaches the document only as text.

/**
 * @typedef {{cause: string, fix: string}} Problem
 * @typedef {{pid: number, state: string, target: Record<string, string>, history?: object,
 *            problem?: Problem}} Jvm
 * @typedef {{jvms: Jvm[], problem?: Problem, sinks: {url: string, problem?: string}[]}} Status
 * @typedef {{id: string, time: string, duration_ms?: number, reason?: string, partial?: boolean,
 *            pod?: string, container?: string, labels?: Record<string, string>}} Capture
 */

const REFRESH_MS = 3000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const form = /** @type {HTMLFormElement} */ (byId("take"));
const jvmPicker = /** @type {HTMLSelectElement} */ (byId("jvms"));
const compareButton = /** @type {HTMLButtonElement} */ (byId("compare"));

/** @type {Set<string>} */
const ticked = new Set();
/** @type {Capture[]} */
let captures = [];
let shownJvms = "";

/** @param {string} path @param {Record<string, string>} query */
const address = (path, query) => `api/${path}?${new URLSearchParams(query)}`;

/** @param {string} path @param {Record<string, string>} query @param {string} method */
async function call(path, query = {}, method = "GET") {
  // Resolved without any user and password that the page's own address has, which fetch refuses.
  const url = new URL(address(path, query), location.origin + location.pathname);
  const response = await fetch(url, { method, headers: { "X-Flamecar": "1" } });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {string} text @param {string} href @param {string} [download] */
function link(text, href, download) {
  return Object.assign(document.createElement("a"), { textContent: text, href },
    download ? { download } : { target: "_blank" });
}

/** @param {number} ms */
function length(ms) {
  const seconds = Math.round(ms / 1000);
  if (ms < 10000) return `${(ms / 1000).toFixed(1)}s`;
  return seconds < 120 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

/** @param {Capture} capture */
function row(capture) {
  const { id } = capture;
  const tick = Object.assign(document.createElement("input"),
    { type: "checkbox", checked: ticked.has(id), ariaLabel: `Compare ${id}` });
  tick.addEventListener("change", () => {
    if (!ticked.delete(id)) ticked.add(id);
    compareButton.disabled = ticked.size !== 2;
  });
  const stem = id.replace(/^.*\/|\.[^.]*$/g, "");
  const formats = { html: "html", jfr: "jfr", pprof: "pb.gz", collapsed: "collapsed" };
  const cells = [
    [tick],
    [link(capture.time.replace("T", " ").replace("Z", ""), address("capture", { id }))],
    [capture.duration_ms ? length(capture.duration_ms) : ""],
    [`${capture.reason ?? ""}${capture.partial ? " (partial)" : ""}`],
    [capture.pod ? `${capture.pod} / ${capture.container}` : id],
    [Object.entries(capture.labels ?? {}).map((pair) => pair.join("=")).join(", ")],
    Object.entries(formats).map(([format, extension]) =>
      link(format, address("capture", { id, format }), `${stem}.${extension}`)),
  ];
  const line = document.createElement("tr");
  for (const content of cells) line.insertCell().append(...content);
  return line;
}

/** @param {Capture[]} latest */
function showCaptures(latest) {
  byId("empty").hidden = latest.length > 0;
  if (JSON.stringify(latest) === JSON.stringify(captures)) return;
  captures = latest;
  for (const id of ticked) if (!captures.some((capture) => capture.id === id)) ticked.delete(id);
  compareButton.disabled = ticked.size !== 2;
  byId("captures").replaceChildren(...captures.map(row));
}

/** @param {string[]} problems */
function showProblems(problems) {
  byId("problems").hidden = !problems.length;
  byId("problems").textContent = problems.join("\n\n");
}

/** @param {Status} status */
function showStatus(status) {
  const jvms = status.jvms.filter((jvm) => jvm.state !== "ended");
  const names = jvms.map(({ pid, target }) =>
    `${target.main_class ?? "java"} (${target.container ? `${target.container}, ` : ""}pid ${pid})`);
  if (shownJvms !== names.join()) {
    shownJvms = names.join();
    const chosen = jvmPicker.value;
    jvmPicker.replaceChildren(...jvms.map(({ pid }, i) =>
      new Option(names[i], `${pid}`, false, `${pid}` === chosen)));
  }
  form.hidden = !jvms.length;
  byId("back").hidden = !jvms.some((jvm) => jvm.history);
  byId("where").textContent = jvms[0]?.target.pod ?? "";
  showProblems([
    ...[status, ...jvms].flatMap(({ problem }) =>
      problem ? [problem.cause + (problem.fix && `\nfix: ${problem.fix}`)] : []),
    ...status.sinks.flatMap(({ url, problem }) => (problem ? [`${url}: ${problem}`] : [])),
  ]);
}

async function refresh() {
  try {
    showStatus(await (await call("status")).json());
    showCaptures(await (await call("captures")).json());
  } catch (error) {
    showProblems([error instanceof TypeError
      ? "flamecar does not answer. Is the port-forward still running?" : `${error}`]);
  }
}

/** @param {string} direction "duration" or "last" */
async function take(direction) {
  const time = /** @type {HTMLInputElement} */ (byId("time")).value.trim();
  const events = `${new FormData(form).get("events")}`;
  const note = byId("note"), buttons = form.querySelectorAll("button"), start = Date.now();
  const tell = () => {
    note.textContent = direction === "last" ? "Looking back…"
      : `Recording: ${Math.round((Date.now() - start) / 1000)}s of ${time}…`;
  };
  const timer = setInterval(tell, 500);
  tell();
  for (const button of buttons) button.disabled = true;
  try {
    const response = await call("record",
      { target: jvmPicker.value, events, [direction]: time, save: "1" }, "POST");
    const { id } = await response.json(), partial = response.headers.get("X-Flamecar-Partial");
    note.replaceChildren(id ? link("Open the flame graph", address("capture", { id })) : "Uploaded.",
      partial ? ` It is partial: ${partial}.` : "");
  } catch (error) {
    note.textContent = /** @type {Error} */ (error).message;
  }
  clearInterval(timer);
  for (const button of buttons) button.disabled = false;
  await refresh();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  take(event.submitter?.getAttribute("name") ?? "duration");
});

compareButton.addEventListener("click", () => {
  const [after, before] = captures.filter(({ id }) => ticked.has(id));
  open(address("diff", { before: before.id, after: after.id }));
});

setInterval(() => document.hidden || refresh(), REFRESH_MS);
refresh();
