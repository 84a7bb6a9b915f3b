/* What the tests of sidecar/native share. They take their own process as the target. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "sidecar/base/file.h"
#include "sidecar/native/image.h"
#include "sidecar/native/native.h"

#define LIBJVM "/usr/lib/jvm/default-java/lib/server/libjvm.so"
#define SAMPLE(variant) NATIVE_SAMPLES "/" variant ".so"

static inline const char *libc_path(void)
{
    Dl_info info;
    assert_true(dladdr(stdout, &info));
    return info.dli_fname;
}

static inline struct image *open_image(const char *path)
{
    struct image *image = image_from_file(open(path, O_RDONLY | O_CLOEXEC));
    if (!image)
        fail_msg("cannot read %s", path);
    return image;
}

/* The rule that holds at an address. */
static inline struct wire_unwind_row row_at(const struct wire_unwind_row *rows, size_t count,
                                            uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (rows[middle].address <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? rows[low - 1] : (struct wire_unwind_row){0};
}
