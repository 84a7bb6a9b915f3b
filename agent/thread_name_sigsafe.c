/* The kernel's name for a thread has 15 bytes and, on JDK 8, is often just the launcher's. So Java
 * threads are named from the heap, and HotSpot's own from its NamedThread. */
#include "agent/thread_name.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/heap.h"
#include "agent/ring.h"
#include "agent/threads.h"
#include "agent/walk.h"

enum {
    RECHECK_NS = 100000000
};

struct name {
    uint32_t length;
    char text[188];
};

static void read_kernel_name(const char *known, struct name *name)
{
    name->text[0] = 0;
    if (known)
        ring_copy(name->text, (uintptr_t)known, THREAD_NAME_KERNEL_BYTES);
    else
        syscall(SYS_prctl, PR_GET_NAME, name->text);
    for (name->length = 0; name->length < THREAD_NAME_KERNEL_BYTES && name->text[name->length];)
        name->length++;
}

/* What a concurrent collector has moved may since be some other string, which must not leak. The
 * JVM gives the kernel the start of every thread's name but main's. */
static bool is_confirmed(const struct name *name, const char *kernel_name)
{
    enum {
        COMPARED_BYTES = 7
    };
    if (!vm.spilling_barriers ||
        (name->length == 4 && code_text_starts((uintptr_t)name->text, "main")))
        return true;
    struct name kernel;
    read_kernel_name(kernel_name, &kernel);
    if (kernel.length < THREAD_NAME_KERNEL_BYTES - 1 && kernel.length != name->length)
        return false;
    kernel.text[COMPARED_BYTES] = 0;
    return name->length >= kernel.length && code_text_starts((uintptr_t)name->text, kernel.text);
}

/* Not every Thread is a NamedThread, so anything but a short line of text is refused. */
static bool read_vm_name(uintptr_t thread, struct name *name)
{
    enum {
        MAX_BYTES = 64
    };
    uintptr_t text = peek(thread + vm.thread.name);
    for (name->length = 0; text && name->length < MAX_BYTES; name->length++) {
        uint8_t c = peek8(text + name->length);
        if (c < ' ' || c > '~')
            return !c && name->length > 3;
        name->text[name->length] = (char)c;
    }
    return false;
}

/* False if there is nothing new to say. */
static bool read_name(struct thread *self, uintptr_t thread, const char *kernel_name,
                      struct name *name)
{
    if (!walk_is_java_thread(thread)) {
        read_kernel_name(kernel_name, name);
        bool may_be_cut = vm.jdk == 8 || name->length == THREAD_NAME_KERNEL_BYTES - 1;
        if (thread && may_be_cut && !read_vm_name(thread, name))
            read_kernel_name(kernel_name, name);
        return !kernel_name || !self->name_hash;
    }
    uint64_t epoch = heap_epoch();
    uintptr_t string = epoch ? heap_thread_name(thread) : 0;
    if (string && string == self->name_object)
        return false;
    name->length = heap_read_string(string, name->text, sizeof name->text);
    if (name->length && heap_epoch() == epoch && is_confirmed(name, kernel_name)) {
        self->name_object = string;
        return true;
    }
    /* A thread runs before it has its Java object, under its parent's name in the kernel. It may
     * then wait for good, so the next chance must not be passed over. */
    if (!string && !self->name_object && java_heap.known)
        self->named_ns = 0;
    read_kernel_name(kernel_name, name);
    return !self->name_hash;
}

bool thread_name_update(uint32_t slot, uintptr_t vm_thread, const char *kernel_name,
                        uint64_t now_ns)
{
    struct thread *self = &threads[slot];
    if (self->name_hash && now_ns - self->named_ns < RECHECK_NS)
        return true;
    self->named_ns = now_ns;
    struct name name;
    if (!read_name(self, kernel_name ? vm_thread : walk_current_thread(), kernel_name, &name))
        return true;
    uint64_t hash = name.length;
    for (uint32_t i = 0; i < name.length; i++)
        hash = cache_mix(hash ^ (uint8_t)name.text[i]);
    if (((uint32_t)hash | 1) == self->name_hash)
        return true;

    struct ring_slot record;
    if (!ring_reserve(sizeof(struct wire_thread) + name.length, &record)) {
        self->name_object = 0;
        return false;
    }
    struct wire_thread *thread = record.payload;
    *thread = (struct wire_thread){slot, self->tid};
    ring_copy(thread + 1, (uintptr_t)name.text, name.length);
    ring_commit(&record, WIRE_THREAD);
    self->name_hash = (uint32_t)hash | 1;
    return true;
}
