/* The talk with weir-judge, which starts when a body first needs reading, and again should it end. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum { JUDGE_MS = 60 * 1000 };

struct judge {
    struct channel *channel;
    struct process process;
};

struct errand {
    struct connection *connection;
    struct judge_request request;
    struct call *call;
    errand_done *done;
};

void known_list(struct network *network, const char *section, const char *key, struct strings *out)
{
    struct error err;
    AUTO_FREE char *path = network->known.path ? NULL : data_path("config/services/bodies.ini");
    /* Without it, model requests and packages would pass unjudged. */
    if (path && ini_load(path, &network->known, &err) != 1) {
        say("%s cannot be read", path);
        exit(EXIT_WEIR_FAILED);
    }
    ini_split(ini_get(&network->known, section, key) ?: "", out);
}

void judge_free(struct session *session)
{
    AUTO_FREE struct judge *judge = TAKE(session->network->judge);
    if (!judge)
        return;
    process_signal(&judge->process, SIGKILL);
    session_reap(session, &judge->process);
    channel_close(judge->channel);
}

static void on_judge_gone(void *session, UNUSED const struct error *why)
{
    judge_free(session);
}

static struct channel *judge_channel(struct session *session)
{
    static const struct channel_handlers handlers = {.closed = on_judge_gone};
    struct process process;
    struct error err;
    if (session->network->judge)
        return session->network->judge->channel;
    int socket = helper_spawn("judge", HELPER_BARE_ENVIRONMENT, &process, &err);
    if (socket < 0) {
        session_tell(session, "%s", err.message);
        return NULL;
    }
    session->network->judge = NEW(struct judge);
    *session->network->judge =
        (struct judge){channel_open(session->loop, socket, &handlers, session), process};
    return session->network->judge->channel;
}

void errand_cancel(struct errand *errand)
{
    if (errand->call)
        call_cancel(errand->call);
    RELEASE(judge_request, &errand->request);
    free(errand);
}

static void on_judged(void *owner, struct message *reply, UNUSED const struct error *failure)
{
    const struct errand errand = *(struct errand *)owner;
    errand.connection->examination.errand->call = NULL;
    errand_cancel(TAKE(errand.connection->examination.errand));
    if (!errand.connection->ended)
        errand.done(errand.connection, reply ? BODY(reply, judge_body_reply) : NULL);
}

static bool send_to_judge(struct errand *errand, int body)
{
    struct channel *channel = judge_channel(errand->connection->session);
    errand->call = channel ? channel_call(channel, with_fd(MESSAGE_OF(judge_body, &errand->request), &body),
                                          JUDGE_MS, on_judged, errand)
                           : NULL;
    return errand->call;
}

static struct errand *errand_new(struct connection *connection, const struct judge_request *request,
                                 errand_done *done)
{
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){connection, .done = done};
    COPY(judge_request, request, &errand->request);
    return errand;
}

struct errand *judge_ask(struct connection *connection, const struct judge_request *request, int body,
                         errand_done *done)
{
    struct errand *errand = errand_new(connection, request, done);
    if (!send_to_judge(errand, body))
        errand_cancel(TAKE(errand));
    return errand;
}

static void on_fetched(void *errand, struct message *reply, const struct error *failure)
{
    if (!reply || reply->fd_count != 1 || !send_to_judge(errand, reply->fds[0]))
        on_judged(errand, NULL, failure);
}

struct errand *judge_fetch(struct connection *connection, const struct judge_request *request,
                           const char *url, errand_done *done)
{
    struct session *session = connection->session;
    bool is_local = *url == '/';
    struct query query = {connection->target, .method = "GET",
                          .reads = !is_local || !connection->examination.credential};
    AUTO_FREE char *path = is_local ? request_path_normalise(url, strlen(url)) : NULL;
    if (is_local ? !path : !url_split(url, &query.target, &path))
        return NULL;
    query.path = path;
    if (!gateway_is_open(session) || rules_decide(session, &query).verdict != VERDICT_ALLOW)
        return NULL;
    const struct fetch_order order = {query.target.host.text, query.target.port,
                                      !is_local || connection->examination.secure, path, connection->id};
    struct errand *errand = errand_new(connection, request, done);
    errand->call = gateway_call(session, MESSAGE_OF(order_fetch, &order), on_fetched, errand);
    return errand;
}
