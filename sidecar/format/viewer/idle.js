// Tells a worker that waits for work from a request that waits for something.

import { inherit } from "./tree.js";

// Names are matched with "." and "/" alike, so that any way of writing packages will do.
const AWAITS_WORK = new RegExp([
    "ThreadPoolExecutor.getTask", "ForkJoinPool.(awaitWork|scan)$", "DelayScheduler.loop",
    "QueuedThreadPool.*idleJobPoll", "ReservedThread.(reservedWait|waitForTask)",
    "SingleThreadEventExecutor.takeTask", "HashedWheelTimer.Worker.waitForNextTick",
    "netty.*(EventLoop|IoHandler).(select|epollWait)", "jetty.*ManagedSelector.(nioS|s)elect",
    "EnhancedQueueExecutor.*(getOrAddNode|PoolThreadNode.park)", "CoroutineScheduler.Worker.park",
    "Reference.waitForReferencePendingList", "ReferenceQueue.remove", "StandardServer.await",
    "ServerSocket(ChannelImpl)?.accept", "LightArrayRevolverScheduler.waitNanos",
    "^\\[no Java frames]$",
].join("|"));

// These loops also run the work, so only a wait that they call themselves is idle.
const EVENT_LOOP = /TimerThread.mainLoop|ReferenceHandler.run|Reference.tryHandlePending|Poller.(run|poll|pollLoop|pollerLoop)$|ServerImpl.Dispatcher.run|SelectorManager.run|KeepAliveCache.run|xnio.*WorkerThread.run/;
const LOOP_WAIT = /Object.wait|Thread.sleep|Selector\w*.(select|doSelect|poll)|EPoll\w*.(wait|poll)/;

const BLOCKED = /\.park\w*$|\.wait0?$|\.sleep\w*$|[Ee]?[Pp]oll|\.accept0?$|[sS]ocketAccept|waitFor|cond_(timed)?wait|futex|sem_\w*wait|nanosleep|^accept4?$|PlatformMonitor::wait/;
const JVM_THREAD = /^(thread_native_entry|java_start|Thread::call_run|JavaMain|JLI_Launch)/;
const NATIVE_SUFFIX = /\.(so|constprop|isra|part|cold|llvm|lto_priv)\b/;
const JAVA_METHOD = /^[\w$/.-]+\.[\w$<>-]+(\(|$)/;

const [IDLE_PLACE, IDLE_WAIT, IN_JVM, IN_JAVA, IN_FUTEX] = [1, 2, 4, 8, 16];

/**
 * The marks that make a sample idle. Where a thread's state is unknown, its frames must show a wait.
 * @param {string} threadState
 */
export function idleNeeds(threadState) {
    // Recordings from other profilers call some threads running that sleep on a futex.
    return IDLE_PLACE | ({ unknown: IDLE_WAIT, running: IN_FUTEX, "waiting for a CPU": ~0 }[threadState] ?? 0);
}

/**
 * Marks each node with what its stack shows: a place where workers await work, and a wait.
 * @param {import("./tree.js").Shape} shape
 */
export function findIdle(shape) {
    const { names, method, parent } = shape;
    const bits = Uint8Array.from(names, (name) =>
        (AWAITS_WORK.test(name) ? IDLE_PLACE : 0) | (BLOCKED.test(name) ? IDLE_WAIT : 0) |
        (JVM_THREAD.test(name) ? IN_JVM : 0) | (JAVA_METHOD.test(name) && !NATIVE_SUFFIX.test(name) ? IN_JAVA : 0) |
        (name.includes("futex_abstimed_wait") ? IN_FUTEX : 0));
    const loops = names.map((name) => EVENT_LOOP.test(name));
    const marks = inherit(shape, bits);
    for (let node = 1; node < marks.length; node++) {
        marks[node] |= marks[parent[node]];
        if (loops[method[parent[node]]] && LOOP_WAIT.test(names[method[node]]))
            marks[node] |= IDLE_PLACE;
    }
    return marks.map((mark) => (mark & (IN_JVM | IN_JAVA)) === IN_JVM ? mark | IDLE_PLACE : mark);
}
