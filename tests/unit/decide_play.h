/* Plays bytes as a day of connections, answers and passing time, and checks what must hold after each move.
 * The property test gives it seeded bytes, and the fuzzer its own. */
#ifndef WEIR_TESTS_DECIDE_PLAY_H
#define WEIR_TESTS_DECIDE_PLAY_H

#include <string.h>

#include "decide_world.h"

enum { PLAY_CONNECTIONS = 24, DENIED_HOST = 0, ALLOWED_HOST = 1, PLAY_HOSTS = 6 };

static const char *const play_hosts[PLAY_HOSTS] = {"denied.example", "allowed.example", "api.example",
                                                   "a.cdn.example",  "b.cdn.example",   "db.example:5432"};

struct played_connection {
    struct hold *hold; /* NULL while the slot is free */
    size_t host;
    bool pushes;
    int64_t deadline_ms;
};

struct play {
    struct world *world;
    struct bytes moves;
    struct played_connection connections[PLAY_CONNECTIONS];
    bool invited[PLAY_HOSTS]; /* the developer has, at some time, allowed something there */
    int64_t open_until_ms;
    unsigned pushes_left; /* as many as were allowed once */
    bool pushes_free;     /* one was allowed for the session */
    size_t allowed, refused;
    const char *broken; /* the first promise that did not hold */
};

static inline void play_expect(struct play *play, bool holds, const char *promise)
{
    if (!holds && !play->broken)
        play->broken = promise;
}

static inline size_t play_pick(struct play *play, size_t count)
{
    size_t byte = play->moves.length ? play->moves.data[0] : 0;
    play->moves = bytes_from(play->moves, 1);
    return byte % count;
}

static inline enum verdict play_verdict(struct play *play)
{
    return play_pick(play, 3) ? VERDICT_ALLOW : VERDICT_DENY;
}

/* A connection comes, or the one in that slot leaves. */
static inline void play_connect(struct play *play)
{
    static const char *const paths[] = {"/v1/a", "/v2/a", "/v2/b"};
    struct world *world = play->world;
    size_t slot = play_pick(play, PLAY_CONNECTIONS);
    struct played_connection *connection = &play->connections[slot];
    if (connection->hold) {
        decider_cancel(world->decider, TAKE(connection->hold));
        return;
    }
    size_t host = play_pick(play, PLAY_HOSTS), form = play_pick(play, 4);
    struct asking asking = {(int64_t)slot, query_for(play_hosts[host]), .size = -1};
    if (form >= 2) {
        asking.query.method = "POST";
        asking.query.path = paths[play_pick(play, ARRAY_LENGTH(paths))];
        asking.detail = form == 3 ? "push to refs/heads/main" : NULL;
    }
    *connection = (struct played_connection){decider_hold(world->decider, &asking), host, form == 3,
                                             world->now_ms + (int64_t)world->hold_seconds * 1000};
}

static inline void play_invite(struct play *play, const struct question *question, enum reach reach)
{
    for (size_t host = 0; host < PLAY_HOSTS; host++)
        play->invited[host] |= str_starts_with(play_hosts[host], question->target.host.text) ||
                               (reach == REACH_WILDCARD && strstr(play_hosts[host], ".cdn."));
}

static inline void play_answer(struct play *play)
{
    struct inbox inbox;
    decider_inbox(play->world->decider, &inbox);
    if (inbox.question_count) {
        const struct question *question = &inbox.questions[play_pick(play, inbox.question_count)];
        struct answer answer = {question->id, play_verdict(play)};
        answer.scope = (enum scope)play_pick(play, SCOPE_PROJECT + 1);
        answer.reach = play_pick(play, 4) ? REACH_EXACT : REACH_WILDCARD;
        bool counted = world_answer(play->world, &answer) == 0;
        play_expect(play, !counted || !play->world->log_is_full, "an answer counts only once it is logged");
        play_expect(play, !counted || world_answer(play->world, &answer) < 0, "a question is answered once");
        if (counted && answer.verdict == VERDICT_ALLOW) {
            play_invite(play, question, answer.reach);
            play->pushes_left += question->detail && answer.scope == SCOPE_ONCE;
            play->pushes_free |= question->detail && answer.scope != SCOPE_ONCE;
        }
    }
    RELEASE(inbox, &inbox);
}

static inline void play_rule(struct play *play)
{
    size_t host = play_pick(play, PLAY_HOSTS);
    struct rule_request request = {play_hosts[host], play_verdict(play)};
    request.scope = (enum scope)play_pick(play, SCOPE_SESSION + 1);
    AUTO_FREE char *done = NULL;
    if (decider_add_rule(play->world->decider, &request, &done, &(struct error){0}) == 0)
        play->invited[host] |= request.verdict == VERDICT_ALLOW;
}

static inline void play_take_back(struct play *play)
{
    AUTO_FREE char *id = str_format("%zu", play->world->last_id - play_pick(play, 8));
    if (decider_take_back(play->world->decider, id, &(struct error){0}) == 0)
        world_reload(play->world);
}

static inline void play_revoke(struct play *play)
{
    decider_revoke(play->world->decider, &(struct revocation){play_hosts[play_pick(play, PLAY_HOSTS)]},
                   &(struct error){0});
}

static inline void play_open(struct play *play)
{
    int64_t seconds = (int64_t)play_pick(play, 2) * HOLD_SECONDS;
    if (decider_open(play->world->decider, &(struct open_event){seconds, "a test"}, &(struct error){0}) == 0)
        play->open_until_ms = play->world->now_ms + seconds * 1000;
}

/* As a supervisor does, this expires only when the decider's own deadline says so. */
static inline void play_time(struct play *play)
{
    struct world *world = play->world;
    world->now_ms += (int64_t)play_pick(play, HOLD_SECONDS) * 1000;
    int64_t deadline = decider_deadline(world->decider);
    if (deadline && deadline <= world->now_ms)
        decider_expire(world->decider);
}

static inline void play_conditions(struct play *play)
{
    play->world->log_is_full = play_pick(play, 5) == 0;
    play->world->hold_seconds = play_pick(play, 4) ? HOLD_SECONDS : 0;
    world_reload(play->world);
}

static inline void play_check_allowed(struct play *play, const struct played_connection *connection)
{
    play_expect(play, connection->host != DENIED_HOST, "nothing overrides a deny");
    play_expect(play,
                connection->host == ALLOWED_HOST || play->invited[connection->host] ||
                    play->world->now_ms < play->open_until_ms,
                "nothing passes unless it was allowed");
    if (connection->pushes && !play->pushes_free)
        play_expect(play, play->pushes_left-- > 0, "one answer lets one push through");
}

static inline void play_check(struct play *play)
{
    int64_t slot;
    struct ruling ruling;
    while (decider_take_ruling(play->world->decider, &slot, &ruling)) {
        struct played_connection *connection = &play->connections[slot];
        play_expect(play, TAKE(connection->hold), "a hold ends once");
        play_expect(play, ruling.verdict != VERDICT_ASK, "a ruling allows or denies");
        ++*(ruling.verdict == VERDICT_ALLOW ? &play->allowed : &play->refused);
        if (ruling.verdict == VERDICT_ALLOW)
            play_check_allowed(play, connection);
    }
    bool waiting = false, shown = false;
    for (size_t i = 0; i < PLAY_CONNECTIONS; i++) {
        const struct played_connection *connection = &play->connections[i];
        waiting |= connection->hold != NULL;
        play_expect(play, !connection->hold || connection->deadline_ms > play->world->now_ms,
                    "no hold outlasts its time");
    }
    struct inbox inbox;
    decider_inbox(play->world->decider, &inbox);
    for (size_t i = 0; i < inbox.question_count; i++)
        shown |= inbox.questions[i].held;
    play_expect(play, waiting == shown, "the inbox shows that something is held");
    RELEASE(inbox, &inbox);
}

static inline struct play decide_play(struct bytes moves)
{
    static void (*const kinds[])(struct play *) = {
        play_connect, play_connect, play_connect,   play_connect, play_connect, play_answer,    play_answer,
        play_time,    play_rule,    play_take_back, play_revoke,  play_open,    play_conditions};
    AUTO_WORLD struct world *world = world_new();
    struct play play = {world, moves};
    while (play.moves.length && !play.broken) {
        kinds[play_pick(&play, ARRAY_LENGTH(kinds))](&play);
        play_check(&play);
    }
    play.world = NULL;
    return play;
}

#endif
