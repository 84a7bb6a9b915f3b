/* Follows a target's libraries as they are loaded and unloaded. */
#include "sidecar/native/library.h"

#define FILES_MAX 8192     /* ever seen; later ones share one nameless file */
#define OPEN_FILES_MAX 400 /* at once; each takes one descriptor or two */
#define UNLOADED_OPEN_MAX 16

struct native_map {
    FILE *maps;
    struct library_access access;
    struct native_mapping *mappings;
    size_t mapping_count;
    struct native_file **files, *overflow;
    size_t file_count, file_capacity;
    uint64_t refreshes;
};

int native_map_new(int maps_fd, native_open_fn *open_file, void *context,
                   struct native_map **ret_map, struct error *err)
{
    auto_close int fd = maps_fd;
    auto_free struct native_map *map = calloc(1, sizeof *map);
    if (!map)
        return error_memory(err);
    map->access.open_file = open_file;
    map->access.context = context;
    map->maps = fdopen(fd, "r");
    if (!map->maps)
        return error_system(err, NULL, "read the JVM's memory map");
    take_fd(&fd);
    *ret_map = take_ptr(&map);
    return 0;
}

void native_map_free(struct native_map *map)
{
    if (!map)
        return;
    for (size_t i = 0; i < map->file_count; i++)
        library_free(map->files[i]);
    library_free(map->overflow);
    fclose(map->maps);
    free(map->files);
    free(map->mappings);
    free(map);
}

void native_map_use_proc(struct native_map *map, native_open_fn *open_proc)
{
    map->access.open_proc = open_proc;
}

/* Whether what we know of the file still holds, without looking at the target again. */
static bool is_current(const struct native_map *map, const struct native_file *file)
{
    bool stayed_mapped = file->last_seen + 1 >= map->refreshes;
    return stayed_mapped && (!file->image || image_is_intact(file->image));
}

static struct native_file *add_file(struct native_map *map, const struct proc_mapping *mapping)
{
    if (!array_reserve(map->files, map->file_capacity, map->file_count + 1))
        return NULL;
    struct native_file *file = library_new(&map->access, mapping);
    if (file)
        map->files[map->file_count++] = file;
    return file;
}

static struct native_file *overflow_file(struct native_map *map)
{
    if (!map->overflow)
        map->overflow = library_new(&map->access, &(struct proc_mapping){.path = "[library]"});
    return map->overflow;
}

/* NULL if out of memory. */
static struct native_file *file_for(struct native_map *map, const struct proc_mapping *mapping)
{
    size_t open_count = 0;
    for (size_t i = 0; i < map->file_count; i++) {
        if (library_has_identity(map->files[i], mapping) && is_current(map, map->files[i]))
            return map->files[i];
        open_count += map->files[i]->image != NULL;
    }

    auto_image *image = open_count < OPEN_FILES_MAX ? library_read(&map->access, mapping) : NULL;
    uint64_t fingerprint = library_fingerprint(image);
    struct native_file *file = NULL;
    for (size_t i = 0; i < map->file_count && !file; i++)
        if (library_has_identity(map->files[i], mapping) &&
            map->files[i]->fingerprint == fingerprint)
            file = map->files[i];
    if (!file && map->file_count == FILES_MAX)
        return overflow_file(map);
    if (!file)
        file = add_file(map, mapping);
    if (file) {
        library_close(file);
        library_open(file, take_ptr(&image), mapping->path);
    }
    return file;
}

/* Samples from a library may still be waiting for their names when it is unloaded, so the latest
 * few stay open. */
static void close_unloaded(struct native_map *map)
{
    for (;;) {
        struct native_file *oldest = NULL;
        size_t count = 0;
        for (size_t i = 0; i < map->file_count; i++) {
            struct native_file *file = map->files[i];
            if (!file->image || file->last_seen == map->refreshes)
                continue;
            count++;
            if (!oldest || file->last_seen < oldest->last_seen)
                oldest = file;
        }
        if (count <= UNLOADED_OPEN_MAX)
            return;
        library_close(oldest);
    }
}

int native_map_refresh(struct native_map *map, struct error *err)
{
    auto_done(proc_maps_done) struct proc_maps found = {0};
    int status = proc_maps_read(map->maps, &found);
    if (status == -ESRCH)
        return 0;
    if (status < 0) {
        errno = -status;
        return error_system(err, NULL, "read the JVM's memory map");
    }

    auto_free struct native_mapping *mappings = calloc(found.count + 1, sizeof *mappings);
    if (!mappings)
        return error_memory(err);
    size_t count = 0;
    map->refreshes++;
    for (size_t i = 0; i < found.count; i++) {
        const struct proc_mapping *mapping = &found.items[i];
        struct native_file *file = file_for(map, mapping);
        if (!file)
            return error_memory(err);
        file->last_seen = map->refreshes;
        if (mapping->writable && !file->image)
            continue; /* generated code, such as a code cache on huge pages */
        uint64_t address = mapping->offset;
        if (file->image)
            image_code_address(file->image, mapping->offset, &address);
        mappings[count++] =
            (struct native_mapping){mapping->start, mapping->end, mapping->start - address, file};
    }
    free(map->mappings);
    map->mappings = take_ptr(&mappings);
    map->mapping_count = count;
    close_unloaded(map);
    return 0;
}

const struct native_mapping *native_map_list(const struct native_map *map, size_t *ret_count)
{
    *ret_count = map->mapping_count;
    return map->mappings;
}

static int compare_to_mapping(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct native_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct native_mapping *native_map_find(const struct native_map *map, uint64_t address)
{
    if (!map->mapping_count)
        return NULL;
    return bsearch(&address, map->mappings, map->mapping_count, sizeof *map->mappings,
                   compare_to_mapping);
}
