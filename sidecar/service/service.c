#include "sidecar/service/service.h"

#include <stdio.h>

#include "sidecar/base/lock.h"
#include "sidecar/base/log.h"
#include "sidecar/service/status.h"

#define STUCK_NS (180 * NS_PER_S)
#define UNCLAIMED_NS (3600 * NS_PER_S) /* how long a dead JVM's named captures wait for `stop` */
#define MAX_TIME_NS (NS_PER_S * 86400 * 366)
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

enum {
    MAX_FOLLOWERS = 256
};

/* References to followers, so that they can be asked things without the service's lock. */
struct followers {
    struct follower *items[MAX_FOLLOWERS];
    size_t count;
};

struct service {
    const struct service_settings *settings;
    struct follower_totals totals;
    uint64_t start_ns;
    pthread_mutex_t lock;
    struct followers followers;
    bool stopping, watch_failed;
};

struct service *service_new(const struct service_settings *settings)
{
    struct service *service = malloc(sizeof *service);
    if (service)
        *service = (struct service){settings, .start_ns = clock_monotonic_ns(),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return service;
}

static void followers_done(struct followers *followers)
{
    while (followers->count)
        follower_unref(followers->items[--followers->count]);
}

#define WITH_FOLLOWERS(name, service)                                                              \
    auto_done(followers_done) struct followers name;                                               \
    borrow_followers(service, &(name))

static void borrow_followers(struct service *service, struct followers *out)
{
    WITH_LOCK(&service->lock);
    for (out->count = 0; out->count < service->followers.count; out->count++)
        out->items[out->count] = follower_ref(service->followers.items[out->count]);
}

static int follow(struct service *service, struct target *target, struct error *err)
{
    struct followers *followers = &service->followers;
    if (followers->count == MAX_FOLLOWERS) {
        pid_t pid = target_pid(target);
        target_free(target);
        return error_set(err, EMFILE, "name the ones that matter, by main class or container",
                         "JVM %d is left out: %d are being followed", pid, MAX_FOLLOWERS);
    }
    if (follower_start(target, &service->settings->follower, &service->totals,
                       &followers->items[followers->count], err) < 0)
        return error_status(err);
    followers->count++;
    return 0;
}

int service_follow(struct service *service, struct target *target, struct error *err)
{
    WITH_LOCK(&service->lock);
    return follow(service, target, err);
}

void service_poll(struct service *service)
{
    WITH_LOCK(&service->lock);
    struct followers *followers = &service->followers;
    size_t kept = 0;
    for (size_t i = 0; i < followers->count; i++) {
        struct follower *follower = followers->items[i];
        uint64_t ended_ns = follower_ended_ns(follower);
        if (!ended_ns ||
            (follower_holds(follower, NULL) && clock_monotonic_ns() - ended_ns < UNCLAIMED_NS)) {
            followers->items[kept++] = follower;
        } else {
            follower_give_up(follower);
            follower_unref(follower);
        }
    }
    followers->count = kept;

    for (int found = 1; found > 0 && service->settings->watch && !service->stopping;) {
        struct target *target;
        struct error err;
        found = target_watch_next(service->settings->watch, &target, &err);
        if (found < 0 ? !service->watch_failed : found && follow(service, target, &err) < 0)
            log_error(&err);
        service->watch_failed = found < 0;
    }
}

static bool is_stuck(uint64_t since_ns)
{
    return since_ns && clock_monotonic_ns() - since_ns > STUCK_NS;
}

bool service_is_healthy(struct service *service)
{
    WITH_FOLLOWERS(all, service);
    for (size_t i = 0; i < all.count; i++)
        if (!follower_ended_ns(all.items[i]) && is_stuck(follower_pulse_ns(all.items[i])))
            return false;
    struct courier *courier = service->settings->follower.reel.courier;
    return !courier || !is_stuck(courier_stats(courier).busy_since_ns);
}

bool service_has_jvms(struct service *service)
{
    WITH_LOCK(&service->lock);
    return service->followers.count;
}

bool service_has_captures(struct service *service)
{
    WITH_FOLLOWERS(all, service);
    for (size_t i = 0; i < all.count; i++)
        if (follower_holds(all.items[i], NULL))
            return true;
    return false;
}

void service_stop(struct service *service, uint64_t deadline_ns)
{
    pthread_mutex_lock(&service->lock);
    service->stopping = true;
    pthread_mutex_unlock(&service->lock);
    WITH_FOLLOWERS(all, service);
    for (size_t i = 0; i < all.count; i++)
        follower_stop(all.items[i]);
    for (size_t i = 0; i < all.count; i++)
        if (follower_await_end(all.items[i], deadline_ns))
            follower_give_up(all.items[i]);
}

static int choose(struct service *service, const struct request *request,
                  struct follower **ret_follower, struct error *err)
{
    service_poll(service); /* the JVM may have started just now */
    WITH_FOLLOWERS(all, service);
    struct follower *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < all.count; i++) {
        if ((!request->pid || request->pid == follower_pid(all.items[i])) &&
            (request->kind == REQUEST_START ? !follower_ended_ns(all.items[i])
                                            : follower_holds(all.items[i], request->name))) {
            found = all.items[i];
            matches++;
        }
    }
    if (matches != 1)
        return request_refuse_choice(request, matches, err);
    *ret_follower = follower_ref(found);
    return 0;
}

static int check(const struct caller *caller, const struct request *request, struct error *err)
{
    bool starting = request->kind == REQUEST_START;
    if (request->kind >= REQUEST_KINDS || !memchr(request->name, 0, sizeof request->name) ||
        !memchr(request->thread.name, 0, sizeof request->thread.name) ||
        (request->kind != REQUEST_STATUS && !*request->name && starting == !!caller->follower) ||
        (starting && !sampling_events(&request->sampling)))
        return error_set(err, EPROTO, NULL, "the request makes no sense");
    if (request->name[strspn(request->name, NAME_CHARACTERS)])
        return error_usage(err, "use letters, digits, and . _ -", "'%s' cannot name a capture",
                           request->name);
    if (request->last_ns > MAX_TIME_NS ||
        (request->duration_ns > MAX_TIME_NS && request->duration_ns != REQUEST_ENDLESS) ||
        (starting && !request->last_ns && !request->duration_ns))
        return error_usage(err, "ask for more than nothing, and no more than a year",
                           "the time is out of range");
    return 0;
}

static void log_request(const struct caller *caller, const struct request *request, pid_t pid)
{
    char events[SAMPLING_TEXT_BYTES], time[TEXT_DURATION_BYTES];
    auto_buffer what = {0};
    if (!*caller->who || (request->kind != REQUEST_START && !*request->name) ||
        request->kind == REQUEST_WAIT)
        return;
    if (request->kind == REQUEST_START)
        buffer_printf(&what, "started a capture of %s", sampling_text(&request->sampling, events));
    else
        buffer_printf(&what, "%s the capture",
                      request->kind == REQUEST_DUMP ? "dumped" : "stopped");
    if (*request->name)
        buffer_printf(&what, " named '%s'", request->name);
    if (request->last_ns)
        buffer_printf(&what, ", of the last %s", text_from_duration(request->last_ns, time));
    if (request->duration_ns && request->duration_ns != REQUEST_ENDLESS)
        buffer_printf(&what, ", for %s", text_from_duration(request->duration_ns, time));
    log_info("JVM %d: %s %s", pid, caller->who, buffer_text(&what));
}

int service_execute(struct service *service, struct caller *caller, const struct request *request,
                    struct reply *reply, struct error *err)
{
    if (check(caller, request, err) < 0)
        return error_status(err);
    if (request->kind == REQUEST_STATUS) {
        reply->json = service_status(service);
        status_add_store(reply->json, service->settings->routes.store);
        return reply->json ? 0 : error_memory(err);
    }

    bool own = !*request->name;
    auto_done(follower_unrefp) struct follower *follower = NULL;
    if (own && request->kind != REQUEST_START)
        follower = follower_ref(caller->follower);
    else if (choose(service, request, &follower, err) < 0)
        return error_status(err);
    if (follower_execute(follower, caller, request, reply, err) < 0)
        return error_status(err);
    log_request(caller, request, follower_pid(follower));
    if (own && request->kind == REQUEST_START)
        caller->follower = take_ptr(&follower);
    else if (own && request->kind == REQUEST_STOP)
        follower_unref(take_ptr(&caller->follower));
    return 0;
}

void service_hang_up(struct caller *caller)
{
    if (caller->follower && follower_cancel(caller->follower, caller) && *caller->who)
        log_info("JVM %d: %s went away, so its capture is cancelled",
                 follower_pid(caller->follower), caller->who);
    follower_unref(take_ptr(&caller->follower));
}

json_t *service_status(struct service *service)
{
    WITH_FOLLOWERS(all, service);
    json_t *jvms = json_array();
    for (size_t i = 0; i < all.count; i++)
        json_array_append_new(jvms, follower_describe(all.items[i]));
    return status_new(service->settings, &service->totals, clock_monotonic_ns() - service->start_ns,
                      jvms);
}
