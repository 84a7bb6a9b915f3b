// From a running JVM to the page.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, flamecar, open, press, rowsOf, save } from "./support.js";

test("a recorded JVM's page names its hot method, with the source line", async (t) => {
    const jvm = spawn("/usr/lib/jvm/default-java/bin/java", ["-Xmx64m", "-cp", join(BUILD, "workloads"), "Spin"]);
    t.after(() => jvm.kill("SIGKILL"));
    await Promise.race([once(jvm.stdout, "data"), once(jvm, "exit")]);
    const file = save("html", flamecar("record", "-d", "2", "-o", "html", "--label", "run=1", String(jvm.pid)));
    const page = await open(t, file, "threads=^main$&view=table");
    assert.match(await page.innerText("#identity"), new RegExp(`Spin\\spid ${jvm.pid}\\s.*run=1`, "s"));
    assert.match(await page.innerText("#trust"), /samples \d+\sdropped 0/);
    assert.ok(await page.isVisible("#timeline"));
    assert.match((await rowsOf(page, "#table"))[0], /\|Spin.burn$/);
    await press(page, "Spin.burn");
    assert.match((await rowsOf(page, "#lines"))[0], /Spin.java line \d/);
    assert.match((await rowsOf(page, "#callers"))[0], /\|Spin.main$/);
});
