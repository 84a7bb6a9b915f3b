#include "agent/vmstructs.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/arch.h"

/* Where things are in the entries of each table. */
static struct {
    uintptr_t first, stride, type, name, is_static, offset, address;
} fields;

static struct {
    uintptr_t first, stride, name, size;
} types;

static bool read_export(void *library, const char *name, uintptr_t *ret_value)
{
    const uintptr_t *export = dlsym(library, name);
    if (export)
        *ret_value = *export;
    return export;
}

bool vmstructs_open(const void *address)
{
    Dl_info info;
    void *jvm = dladdr(address, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return jvm && read_export(jvm, "gHotSpotVMStructs", &fields.first) &&
           read_export(jvm, "gHotSpotVMStructEntryArrayStride", &fields.stride) &&
           read_export(jvm, "gHotSpotVMStructEntryTypeNameOffset", &fields.type) &&
           read_export(jvm, "gHotSpotVMStructEntryFieldNameOffset", &fields.name) &&
           read_export(jvm, "gHotSpotVMStructEntryIsStaticOffset", &fields.is_static) &&
           read_export(jvm, "gHotSpotVMStructEntryOffsetOffset", &fields.offset) &&
           read_export(jvm, "gHotSpotVMStructEntryAddressOffset", &fields.address) &&
           read_export(jvm, "gHotSpotVMTypes", &types.first) &&
           read_export(jvm, "gHotSpotVMTypeEntryArrayStride", &types.stride) &&
           read_export(jvm, "gHotSpotVMTypeEntryTypeNameOffset", &types.name) &&
           read_export(jvm, "gHotSpotVMTypeEntrySizeOffset", &types.size);
}

static const char *text_at(uintptr_t address)
{
    return (const char *)peek(address);
}

/* If `names` starts with `word`, returns what follows it. */
static const char *after(const char *names, const char *word)
{
    if (!names || *names != *word)
        return NULL;
    size_t length = strlen(word);
    return strncmp(names, word, length) == 0 ? names + length : NULL;
}

static bool ends_name(const char *rest)
{
    return rest && (*rest == ' ' || !*rest);
}

static const char *next_name(const char *names)
{
    const char *space = strchr(names, ' ');
    return space ? space + 1 : NULL;
}

uintptr_t vmstructs_field(const char *names)
{
    for (; names; names = next_name(names))
        for (uintptr_t e = fields.first; text_at(e + fields.type); e += fields.stride)
            if (ends_name(after(after(after(names, text_at(e + fields.type)), "::"),
                                text_at(e + fields.name))))
                return peek(e + (peek32(e + fields.is_static) ? fields.address : fields.offset));
    return VMSTRUCTS_MISSING;
}

uintptr_t vmstructs_size(const char *names)
{
    for (; names; names = next_name(names))
        for (uintptr_t e = types.first; text_at(e + types.name); e += types.stride)
            if (ends_name(after(names, text_at(e + types.name))))
                return peek(e + types.size);
    return VMSTRUCTS_MISSING;
}

struct vm_flag vmstructs_flag(const char *name)
{
    enum {
        ORIGIN_MASK = 15
    };
    uintptr_t table = vmstructs_field("JVMFlag::flags Flag::flags");
    uintptr_t count = vmstructs_field("JVMFlag::numFlags Flag::numFlags");
    uintptr_t name_at = vmstructs_field("JVMFlag::_name Flag::_name");
    uintptr_t address_at = vmstructs_field("JVMFlag::_addr Flag::_addr");
    uintptr_t bits_at = vmstructs_field("JVMFlag::_flags Flag::_flags");
    uintptr_t stride = vmstructs_size("JVMFlag Flag");
    if (name_at == VMSTRUCTS_MISSING || address_at == VMSTRUCTS_MISSING ||
        bits_at == VMSTRUCTS_MISSING || stride == VMSTRUCTS_MISSING)
        return (struct vm_flag){0};

    for (uintptr_t i = 0, flag = peek(table); i < peek(count); i++, flag += stride)
        if (text_at(flag + name_at) && ends_name(after(name, text_at(flag + name_at))))
            return (struct vm_flag){peek(flag + address_at),
                                    !(peek32(flag + bits_at) & ORIGIN_MASK)};
    return (struct vm_flag){0};
}

bool vmstructs_flag_is_on(const char *name)
{
    uintptr_t address = vmstructs_flag(name).address;
    return address && peek8(address);
}
