#include "agent/heap.h"

#include "agent/arch.h"
#include "agent/vm.h"

uint64_t heap_epoch(void)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return !java_heap.known || peek8(java_heap.collecting)
               ? 0
               : (uint64_t)peek32(java_heap.collections) + 1;
}

static uintptr_t read_wide(uintptr_t address)
{
    return java_heap.coloured ? arch_uncolour(peek(address)) : peek(address);
}

static uintptr_t read_field(uintptr_t object, uint32_t offset)
{
    if (!object)
        return 0;
    if (!java_heap.compressed)
        return read_wide(object + offset);
    uintptr_t narrow = peek32(object + offset);
    return narrow ? java_heap.oop_base + (narrow << java_heap.oop_shift) : 0;
}

uintptr_t heap_thread_name(uintptr_t java_thread)
{
    /* From JDK 17 the field is a handle to the object. */
    uintptr_t object = peek(java_thread + vm.thread.object);
    return read_field(vm.jdk >= 17 && object ? read_wide(object) : object, java_heap.thread_name);
}

uint32_t heap_read_string(uintptr_t string, char *out, uint32_t room)
{
    uintptr_t array = read_field(string, java_heap.string_value);
    if (!array)
        return 0;
    bool wide = vm.jdk == 8 || peek8(string + java_heap.string_coder);
    uint32_t length = peek32(array + java_heap.array_length) >> (wide && vm.jdk > 8), size = 0;
    uintptr_t data = array + java_heap.array_data;
    for (uintptr_t i = 0; i < length && size + 3 <= room; i++) {
        uint32_t c = wide ? peek16(data + 2 * i) : peek8(data + i);
        if (c >= 0x800) {
            out[size++] = (char)(0xe0 | c >> 12);
            out[size++] = (char)(0x80 | (c >> 6 & 0x3f));
        } else if (c >= 0x80) {
            out[size++] = (char)(0xc0 | c >> 6);
        }
        out[size++] = (char)(c >= 0x80 ? 0x80 | (c & 0x3f) : c);
    }
    return size;
}
