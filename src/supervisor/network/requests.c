/* Finds out what a request would do, before the policy decides on it. Each step may have to wait, for the
 * body, the judge or the developer; advance() then starts again from the top, and skips what is done. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum { STATUS_UPGRADE_REQUIRED = 426 };

static bool is_listed(const struct connection *connection, const char *section, const char *key)
{
    AUTO_STRINGS struct strings patterns = {0};
    known_list(connection->session->network, section, key, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        if (request_matches(patterns.items[i], connection->method, connection->path))
            return true;
    return false;
}

static enum body_kind kind_by_path(const struct connection *connection)
{
    static const enum body_kind kinds[] = {KIND_GIT_FETCH,     KIND_LFS_BATCH,    KIND_NPM_AUDIT,
                                           KIND_CRATE_PUBLISH, KIND_PYPI_PUBLISH, KIND_NPM_PUBLISH,
                                           KIND_MODEL};
    for (size_t i = 0; i < ARRAY_LENGTH(kinds) && connection->size != 0; i++)
        if (is_listed(connection, "bodies", body_kind_name(kinds[i])))
            return kinds[i];
    return KIND_OTHER;
}

static struct ruling ruling_if(const struct connection *connection, bool reads)
{
    struct query query = connection_request_query(connection);
    query.reads = reads;
    return rules_decide(connection->session, &query);
}

static bool is_anonymous(const struct examination *examination)
{
    return !examination->credential && !examination->upgrade;
}

/* Anyone can have a bucket, so all that the aws gate lets pass is judged, signed or not. */
static bool goes_by_aws_gate(const struct connection *connection)
{
    const struct network *network = connection->session->network;
    const struct gate_entry *gate = gate_named(network, connection->gate);
    const struct rule *rule = gate ? NULL : ruling_if(connection, connection->examination.reads).rule;
    if (rule && rule->origin == ORIGIN_GATE)
        gate = gate_named(network, rule->via);
    return gate && str_equal(gate->service, "aws");
}

static void classify(struct connection *connection)
{
    struct examination *examination = &connection->examination;
    const struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    const char *method = connection->method;
    bool gated = connection_request_query(connection).gated;
    examination->reads =
        is_anonymous(examination) && connection->size == 0 &&
        (str_equal(method, "GET") || str_equal(method, "HEAD") || str_equal(method, "OPTIONS"));
    examination->kind = kind_by_path(connection);
    examination->is_model = examination->kind == KIND_MODEL && gated;
    if (gated && goes_by_aws_gate(connection))
        examination->kind = KIND_AWS;
    else if (gate && gate->service && strcasestr(connection->path, "/graphql") && connection->size != 0)
        examination->kind = KIND_GRAPHQL;
    else if (examination->kind == KIND_MODEL && !gated)
        examination->kind = KIND_OTHER;
}

/* Whether its judgement stands even against a rule that lists it. */
static bool is_always_judged(enum body_kind kind)
{
    return kind == KIND_MODEL || kind == KIND_GRAPHQL || kind == KIND_AWS;
}

static bool may_read(const struct examination *examination)
{
    enum body_kind kind = examination->kind;
    return is_anonymous(examination) &&
           (kind == KIND_GIT_FETCH || kind == KIND_LFS_BATCH || kind == KIND_NPM_AUDIT);
}

static enum body_wish body_wanted(const struct connection *connection)
{
    const struct examination *examination = &connection->examination;
    bool for_s3 = examination->kind == KIND_AWS && strstr(connection->target.host.text, "s3.") &&
                  !examination->is_model;
    if (is_always_judged(examination->kind))
        return for_s3 ? BODY_START : BODY_WHOLE;
    if (connection->size == 0 || examination->push)
        return BODY_NOT;
    enum verdict verdict = ruling_if(connection, false).verdict;
    if (verdict == VERDICT_ALLOW && !gate_borrows_allowance(connection))
        return BODY_NOT;
    if (may_read(examination))
        return BODY_WHOLE;
    return verdict == VERDICT_DENY ? BODY_NOT : examination->kind == KIND_OTHER ? BODY_START : BODY_WHOLE;
}

static void advance(struct connection *connection);

static void on_judged(struct connection *connection, struct judgement *judgement)
{
    struct examination *examination = &connection->examination;
    if (!judgement && is_always_judged(examination->kind)) {
        connection_refuse_for(connection, RULED_BY_WEIR, "weir could not judge its body. Try again");
        return;
    }
    if (judgement) {
        RELEASE(judgement, &examination->judgement);
        COPY(judgement, judgement, &examination->judgement);
    }
    examination->judged = true;
    examination->reads |= may_read(examination) && examination->judgement.passes;
    advance(connection);
}

void request_take_body(struct connection *connection, bool whole, int body)
{
    struct examination *examination = &connection->examination;
    const struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    const struct judge_request request = {examination->kind, whole, gate ? gate->service : NULL,
                                          gate ? gate->repository : NULL};
    examination->awaits_body = false;
    examination->errand = judge_ask(connection, &request, body, on_judged);
    if (!examination->errand)
        on_judged(connection, NULL);
}

static bool waits_for_body(struct connection *connection)
{
    enum body_wish wish = connection->examination.judged ? BODY_NOT : body_wanted(connection);
    connection->examination.awaits_body = wish != BODY_NOT;
    if (wish != BODY_NOT)
        gateway_send(connection->session,
                     MESSAGE(order_verdict, connection->id, true, true, .terms.body = wish));
    return wish != BODY_NOT;
}

static void on_repository(struct connection *connection, struct judgement *judgement)
{
    struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    if (judgement)
        str_replace(&gate->repository_id, judgement->id);
    advance(connection);
}

/* GitHub's mutations name a repository by an id, so the project's is asked for. */
static bool waits_for_repository(struct connection *connection)
{
    struct examination *examination = &connection->examination;
    const struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    if (!examination->judgement.id || examination->repository_sought || !gate || !gate->repository ||
        gate->repository_id || !str_equal(gate->service, "github"))
        return false;
    AUTO_FREE char *path = str_format(
        "%s/repos/%s", str_starts_with(connection->path, "/api/") ? "/api/v3" : "", gate->repository);
    examination->repository_sought = true;
    examination->errand =
        judge_fetch(connection, &(struct judge_request){KIND_NODE_ID, true}, path, on_repository);
    return examination->errand;
}

static char *judged_action(const struct connection *connection)
{
    const struct judgement *judgement = &connection->examination.judgement;
    const struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    if (!judgement->id || !gate)
        return str_copy(judgement->action);
    if (gate->repository &&
        (str_equal(judgement->id, gate->repository_id) || str_equal(judgement->id, gate->repository)))
        return str_format("%s in %s", judgement->action, gate->repository);
    return str_format("%s in %s%s", judgement->action, gate->repository_id ? "another repository, " : "",
                      judgement->id);
}

/* What it would do, if that is to be a question. */
static char *detail_of(const struct connection *connection)
{
    const struct examination *examination = &connection->examination;
    bool borrows = gate_borrows_allowance(connection);
    bool asked = borrows || ruling_if(connection, examination->reads).verdict == VERDICT_ASK;
    if (examination->push && !examination->push_is_free &&
        (asked || gate_guards_push(connection, &(const char *){0})))
        return str_copy(examination->push);
    if (examination->judgement.action && (asked || is_always_judged(examination->kind)))
        return judged_action(connection);
    return borrows ? str_format("with the secret of gate '%s'", connection->gate) : NULL;
}

static bool is_refused(struct connection *connection)
{
    struct examination *examination = &connection->examination;
    if (examination->upgrade && connection_request_query(connection).gated &&
        is_listed(connection, "sockets", "model")) {
        examination->status = STATUS_UPGRADE_REQUIRED;
        connection_refuse_for(connection, RULED_BY_WEIR,
                              "model requests cannot be judged in a WebSocket; send them over HTTP");
    } else if (examination->judgement.refusal) {
        connection_refuse_for(connection, RULED_BY_WEIR, examination->judgement.refusal);
    }
    return connection->ended || package_is_refused(connection);
}

static void advance(struct connection *connection)
{
    if (is_refused(connection) || waits_for_body(connection) || waits_for_repository(connection))
        return;
    if (ruling_if(connection, connection->examination.reads).verdict != VERDICT_DENY &&
        doubts_wait(connection, advance))
        return;
    AUTO_FREE char *detail = detail_of(connection);
    connection->examination.under_way = false;
    connection_decide_request(connection, detail);
}

static void note_push(struct connection *connection, const struct request_report *report)
{
    struct examination *examination = &connection->examination;
    const struct filtered_call push = {.refs = report->refs, report->deleted, report->push_options};
    const char *own_ref = NULL;
    gate_guards_push(connection, &own_ref);
    AUTO_FREE char *beyond_own = push_sentence(&push, own_ref);
    examination->push = push_sentence(&push, NULL);
    examination->push_is_free = !beyond_own;
    examination->deletes = report->deleted.count > 0;
    examination->judgement.digest = str_copy(report->commits);
    examination->judgement.preview = push_preview(report->commits);
    /* Before a large push, git tries the way with one that names no ref. */
    if (!report->refs.count && connection->size == (int64_t)strlen("0000") &&
        str_ends_with(connection->path, "/git-receive-pack"))
        examination->reads = is_anonymous(examination);
}

void request_examine(struct connection *connection, const struct request_report *report)
{
    connection->step = STEP_REQUEST;
    connection->examination = (struct examination){true, report->secure, report->credential, report->upgrade};
    classify(connection);
    note_push(connection, report);
    advance(connection);
}

struct request_terms request_terms(const struct connection *connection)
{
    const struct examination *examination = &connection->examination;
    return (struct request_terms){.read_only = examination->reads && !connection->once[STEP_REQUEST] &&
                                               ruling_if(connection, false).verdict != VERDICT_ALLOW,
                                  .counts_tokens = examination->is_model};
}
