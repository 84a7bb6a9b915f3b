/* libc's setuid family changes every thread, so these are raw system calls. */
#include "sidecar/target/ids.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities read_capabilities(void)
{
    struct capabilities caps = {.header.version = _LINUX_CAPABILITY_VERSION_3};
    syscall(SYS_capget, &caps.header, caps.words);
    return caps;
}

static bool set_effective(uint64_t wanted)
{
    struct capabilities caps = read_capabilities();
    caps.words[0].effective = (uint32_t)wanted;
    caps.words[1].effective = (uint32_t)(wanted >> 32);
    return syscall(SYS_capset, &caps.header, caps.words) == 0;
}

uint64_t ids_capabilities(void)
{
    struct capabilities caps = read_capabilities();
    return (uint64_t)caps.words[1].effective << 32 | caps.words[0].effective;
}

bool ids_can_switch(void)
{
    const uint64_t needed = 1u << CAP_SETUID | 1u << CAP_SETGID;
    return (ids_capabilities() & needed) == needed;
}

bool ids_are_ours(const struct process_ids *ids)
{
    return geteuid() == ids->uid && getegid() == ids->gid;
}

/* A change of ids resets "dumpable" to fs.suid_dumpable, and clears the parent death signal. */
static void undo_side_effects(const struct ids_loan *loan)
{
    prctl(PR_SET_DUMPABLE, 0);
    if (loan->parent_death_signal)
        prctl(PR_SET_PDEATHSIG, loan->parent_death_signal);
}

void ids_take(struct ids_loan *loan, const struct process_ids *ids)
{
    loan->taken = !ids_are_ours(ids) && ids_can_switch();
    if (!loan->taken)
        return;
    loan->own.uid = geteuid();
    loan->own.gid = getegid();
    loan->own_caps = ids_capabilities();
    loan->parent_death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &loan->parent_death_signal);

    /* A user namespace may forbid setgroups; the uid and gid are what attach needs. */
    int count = getgroups(PROCESS_MAX_GROUPS, loan->own.groups);
    loan->own.group_count = (size_t)count;
    loan->groups_taken = count >= 0 && syscall(SYS_setgroups, ids->group_count, ids->groups) == 0;

    if (syscall(SYS_setresgid, -1, ids->gid, -1) < 0 ||
        syscall(SYS_setresuid, -1, ids->uid, -1) < 0 || (ids->uid != 0 && !set_effective(0)))
        ids_return(loan);
    undo_side_effects(loan);
}

void ids_return(struct ids_loan *loan)
{
    if (!loan->taken)
        return;
    int saved = errno;
    loan->taken = false;
    /* Carrying on under a target's ids would be worse than stopping. */
    if (syscall(SYS_setresuid, -1, loan->own.uid, -1) < 0 || !set_effective(loan->own_caps) ||
        syscall(SYS_setresgid, -1, loan->own.gid, -1) < 0 ||
        (loan->groups_taken && syscall(SYS_setgroups, loan->own.group_count, loan->own.groups) < 0))
        abort();
    undo_side_effects(loan);
    errno = saved;
}
