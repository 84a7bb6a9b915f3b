#include "sidecar/native/proc_maps.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#define DELETED " (deleted)"

void proc_maps_done(struct proc_maps *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        free(maps->items[i].path);
    free(maps->items);
    *maps = (struct proc_maps){0};
}

/* Leaves mapping->path pointing into the line. */
static bool parse_line(char *line, struct proc_mapping *mapping, bool *ret_executable)
{
    /* Most lines are anonymous memory, two for each thread. */
    if (!strchr(line, '/') && !strstr(line, PROC_MAPS_VDSO))
        return false;
    char access[5];
    unsigned major, minor;
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %lu %n", &mapping->start,
               &mapping->end, access, &mapping->offset, &major, &minor, &mapping->inode,
               &path_at) != 7)
        return false;
    char *path = mapping->path = line + path_at;
    size_t length = strcspn(path, "\n"), suffix = strlen(DELETED);
    mapping->deleted = length > suffix && memcmp(path + length - suffix, DELETED, suffix) == 0;
    path[mapping->deleted ? length - suffix : length] = 0;
    mapping->device = makedev(major, minor);
    mapping->writable = strchr(access, 'w');
    *ret_executable = strchr(access, 'x');
    return mapping->start < mapping->end && (path[0] == '/' || strcmp(path, PROC_MAPS_VDSO) == 0);
}

int proc_maps_read(FILE *file, struct proc_maps *maps)
{
    /* A longer line comes in pieces. Whatever a later piece may look like, it is part of a path. */
    char line[PATH_MAX + 128];
    struct proc_mapping first = {0};
    rewind(file);
    for (bool whole = true; maps->count < PROC_MAPS_MAX && fgets(line, sizeof line, file);) {
        bool continued = !whole, executable;
        whole = strchr(line, '\n');
        struct proc_mapping mapping = {0};
        if (continued || !parse_line(line, &mapping, &executable))
            continue;
        if (!mapping.offset)
            first = mapping;
        /* Mappings that change while we read can be listed twice. */
        if (!executable || (maps->count && mapping.start < maps->items[maps->count - 1].end))
            continue;
        if (first.device == mapping.device && first.inode == mapping.inode)
            mapping.header = first.start;
        if (!array_reserve(maps->items, maps->capacity, maps->count + 1))
            return -ENOMEM;
        mapping.path = strdup(mapping.path);
        if (!mapping.path)
            return -ENOMEM;
        maps->items[maps->count++] = mapping;
    }
    if (ferror(file))
        return -errno;
    /* A process that dies meanwhile ends the list early, with no error. */
    char byte;
    fflush(file);
    return pread(fileno(file), &byte, 1, 0) == 1 ? 0 : -ESRCH;
}
