#include "agent/trail.h"

/* A guess is taken as right once this many frames have followed from it. */
enum {
    FRAMES_THAT_CONFIRM = 4
};

bool trail_emit_stub(struct walk *w, uint32_t id)
{
    w->out_of_room |= id == METHOD_NO_ROOM;
    if (!id || w->out_of_room)
        return false;
    trail_emit(w, WIRE_FRAME_CODE, id);
    return true;
}

void trail_identify(struct walk *w, unsigned interpreted)
{
    struct new_site *first = w->new_sites + w->sites_defined, *end = w->new_sites + w->at.new_sites;
    unsigned count = 0;
    for (; count < interpreted; count++)
        w->sightings[count].method = w->interpreted[count].method;
    for (struct new_site *site = first; site < end; count += site++->depth)
        site_list_methods(site, w->sightings + count);
    methods_identify(w->sightings, count);
    count = interpreted;
    for (struct new_site *site = first; site < end; count += site++->depth)
        site_define(site, w->sightings + count, w->still);
    w->sites_defined = w->at.new_sites;
}

void trail_emit_compiled(struct walk *w, const struct blob *blob, struct debug_point point,
                         bool is_return)
{
    if (w->sites_defined > w->at.new_sites) /* a guess was taken back */
        w->sites_defined = w->at.new_sites;
    if (w->at.new_sites - w->sites_defined == WALK_SITE_BATCH)
        trail_identify(w, 0);
    struct new_site site = {*blob, point, is_return, w->at.words};
    uint32_t id = site_recall(&site);
    if (!id)
        w->new_sites[w->at.new_sites++] = site;
    trail_emit(w, WIRE_FRAME_CODE, id);
    w->at.seen_java = true;
}

struct guesses *trail_open_fork(struct walk *w, enum arrival arrival)
{
    /* When they run out, the oldest has long been confirmed. */
    if (w->fork_count == WALK_MAX_FORKS)
        w->fork_count = 0;
    struct fork *fork = &w->forks[w->fork_count++];
    fork->progress = w->at;
    fork->arrival = arrival;
    fork->next = fork->guesses.count = 0;
    return &fork->guesses;
}

bool trail_next_guess(struct walk *w)
{
    for (; w->fork_count; w->fork_count--) {
        struct fork *fork = &w->forks[w->fork_count - 1];
        if (w->at.depth >= fork->progress.depth + FRAMES_THAT_CONFIRM || w->out_of_room)
            break;
        /* The guess may have been right, and a stale frame size have led on from it. */
        if (!trail_hits_hold(w, fork->progress.hits) && fork->next)
            fork->next--;
        w->at = fork->progress;
        if (fork->next < fork->guesses.count) {
            w->frame = fork->guesses.frames[fork->next++];
            w->arrival = fork->arrival;
            return true;
        }
    }
    return false;
}

bool trail_hits_hold(const struct walk *w, unsigned first)
{
    bool all = true;
    for (unsigned i = first; i < w->at.hits; i++) {
        if (!site_holds(w->hits[i])) {
            site_evict(w->hits[i]);
            all = false;
        }
    }
    return all;
}
