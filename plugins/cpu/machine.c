#include "machine.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNKNOWN UINT64_MAX

enum {
    MAX_PROCESSORS = 8192,
};

typedef struct line_reader {
    FILE *file;
    char *line; /* without its newline */
    size_t capacity;
} line_reader;

/* One level of the hierarchy that holds a controller. */
typedef struct cgroup {
    char folder[PATH_MAX];
    size_t mount_length; /* the top level that can be seen is this much of `folder` */
    bool is_v2;
} cgroup;

/* A missing file reads as an empty one. */
static line_reader open_lines(const char *folder, const char *name)
{
    char path[PATH_MAX];
    const bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    return (line_reader){.file = fits ? fopen(path, "re") : NULL};
}

static bool next_line(line_reader *reader)
{
    if (!reader->file || getline(&reader->line, &reader->capacity, reader->file) < 0)
        return false;
    reader->line[strcspn(reader->line, "\n")] = '\0';
    return true;
}

static void close_lines(line_reader *reader)
{
    if (reader->file)
        fclose(reader->file);
    free(reader->line);
}

/* The number in word `index` after `key`, on the first line that starts with the key. UNKNOWN
 * stands for anything else, such as the "max" and "-1" that mean no limit. */
static uint64_t read_number(const char *folder, const char *name, const char *key, int index)
{
    uint64_t number = UNKNOWN;
    line_reader reader = open_lines(folder, name);
    while (next_line(&reader)) {
        if (strncmp(reader.line, key, strlen(key)) != 0)
            continue;
        char *rest, *word = strtok_r(reader.line + strlen(key), " \t", &rest);
        while (word && index-- > 0)
            word = strtok_r(NULL, " \t", &rest);
        if (word && isdigit((unsigned char)*word))
            number = strtoull(word, NULL, 10);
        break;
    }
    close_lines(&reader);
    return number;
}

static uint64_t or_zero(uint64_t number)
{
    return number == UNKNOWN ? 0 : number;
}

static bool list_has(const char *list, const char *item)
{
    const size_t length = strlen(item);
    for (const char *at = list; (at = strstr(at, item)); at += length)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

/* Lines read "id:controllers:path". A controller that v1 holds is absent from v2. */
static bool find_membership(const char *root, const char *controller, char path[PATH_MAX],
                            bool *is_v2)
{
    bool found = false;
    line_reader reader = open_lines(root, "proc/self/cgroup");
    while ((!found || *is_v2) && next_line(&reader)) {
        char *rest = reader.line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (!*controllers || list_has(controllers, controller))) {
            snprintf(path, PATH_MAX, "%s", rest);
            *is_v2 = !*controllers;
            found = true;
        }
    }
    close_lines(&reader);
    return found;
}

/* mountinfo writes a space or a backslash in a path as three octal digits. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

/* Lines read "id parent device subtree mount-point ... - type source options". A container
 * mounts only its own subtree, which the process's path then starts with. */
static bool match_mount(char *line, const char *root, const char *controller, const char *path,
                        cgroup *group)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!tail || strcmp(type, group->is_v2 ? "cgroup2" : "cgroup") != 0 ||
        (!group->is_v2 && !list_has(tail, controller)))
        return false;

    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *subtree = strsep(&line, " "), *mount = strsep(&line, " ");
    if (!mount)
        return false;
    const size_t shared = strcmp(unescape(subtree), "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(path, subtree, shared) != 0 || (path[shared] != '/' && path[shared] != '\0'))
        return false;
    group->mount_length = strlen(root) + strlen(unescape(mount));
    return snprintf(group->folder, PATH_MAX, "%s%s%s", root, mount, path + shared) < PATH_MAX;
}

static bool find_cgroup(const char *root, const char *controller, cgroup *group)
{
    char path[PATH_MAX];
    if (!find_membership(root, controller, path, &group->is_v2))
        return false;
    bool found = false;
    line_reader reader = open_lines(root, "proc/self/mountinfo");
    while (!found && next_line(&reader))
        found = match_mount(reader.line, root, controller, path, group);
    close_lines(&reader);
    return found;
}

static bool move_to_parent(cgroup *group)
{
    char *slash = strrchr(group->folder + group->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

/* Two threads of one core share its vector units, and so count once. */
static uint32_t count_allowed_cores(const char *root)
{
    cpu_set_t allowed[MAX_PROCESSORS / CPU_SETSIZE], cores[MAX_PROCESSORS / CPU_SETSIZE] = {0};
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return (uint32_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    for (size_t processor = 0; processor < MAX_PROCESSORS; processor++) {
        if (!CPU_ISSET_S(processor, sizeof allowed, allowed))
            continue;
        char name[96];
        snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 processor);
        const uint64_t first_sibling = read_number(root, name, "", 0);
        CPU_SET_S(MIN(first_sibling, processor), sizeof cores, cores);
    }
    return (uint32_t)CPU_COUNT_S(sizeof cores, cores);
}

uint32_t machine_core_count(const char *root)
{
    uint64_t count = count_allowed_cores(root);
    cgroup group;
    for (bool more = find_cgroup(root, "cpu", &group); more; more = move_to_parent(&group)) {
        const char *folder = group.folder;
        const uint64_t quota =
            read_number(folder, group.is_v2 ? "cpu.max" : "cpu.cfs_quota_us", "", 0);
        const uint64_t period = group.is_v2 ? read_number(folder, "cpu.max", "", 1)
                                            : read_number(folder, "cpu.cfs_period_us", "", 0);
        /* Rounded down: a throttled thread would hold up all the others. */
        if (quota != UNKNOWN && or_zero(period) != 0)
            count = MIN(count, quota / period);
    }
    return (uint32_t)MAX(count, 1);
}

static void apply_limit(uint64_t limit, uint64_t used, uint64_t *total_bytes, uint64_t *free_bytes)
{
    *total_bytes = MIN(*total_bytes, limit);
    *free_bytes = MIN(*free_bytes, limit - MIN(used, limit));
}

static void apply_cgroup(const cgroup *group, uint64_t *total_bytes, uint64_t *free_bytes)
{
    static const struct memory_files {
        const char *limits[2], *usage, *page_cache_keys[2];
    } v1 = {{"memory.limit_in_bytes"},
            "memory.usage_in_bytes",
            {"total_active_file ", "total_inactive_file "}},
      v2 = {{"memory.max", "memory.high"}, "memory.current", {"active_file ", "inactive_file "}};
    const struct memory_files *files = group->is_v2 ? &v2 : &v1;

    uint64_t used = or_zero(read_number(group->folder, files->usage, "", 0));
    for (size_t i = 0; i < 2; i++) {
        const uint64_t cached =
            or_zero(read_number(group->folder, "memory.stat", files->page_cache_keys[i], 0));
        used -= MIN(used, cached);
    }
    for (size_t i = 0; i < 2 && files->limits[i]; i++)
        apply_limit(read_number(group->folder, files->limits[i], "", 0), used, total_bytes,
                    free_bytes);
}

static uint64_t read_meminfo(const char *root, const char *key, int fallback_pages)
{
    const uint64_t kibibytes = read_number(root, "proc/meminfo", key, 0);
    if (kibibytes != UNKNOWN)
        return kibibytes * 1024;
    return (uint64_t)sysconf(fallback_pages) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void machine_memory(const char *root, uint64_t *total_bytes, uint64_t *free_bytes)
{
    *total_bytes = read_meminfo(root, "MemTotal:", _SC_PHYS_PAGES);
    *free_bytes = read_meminfo(root, "MemAvailable:", _SC_AVPHYS_PAGES);

    cgroup group;
    for (bool more = find_cgroup(root, "memory", &group); more; more = move_to_parent(&group))
        apply_cgroup(&group, total_bytes, free_bytes);

    struct rlimit addresses;
    if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
        const uint64_t mapped = or_zero(read_number(root, "proc/self/status", "VmSize:", 0)) * 1024;
        apply_limit(addresses.rlim_cur, mapped, total_bytes, free_bytes);
    }
}

void machine_processor_name(const char *root, char *name, size_t size)
{
    line_reader reader = open_lines(root, "proc/cpuinfo");
    while (next_line(&reader)) {
        const char *separator = strstr(reader.line, ": ");
        if (separator && strncmp(reader.line, "model name", strlen("model name")) == 0) {
            snprintf(name, size, "%s", separator + 2);
            break;
        }
    }
    close_lines(&reader);
}
