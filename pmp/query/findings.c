#include "query/findings.h"

#include "base/alloc.h"
#include "query/sentences.h"
#include "query/shape.h"

/* A cause stands out if it has this many threads on average, and this part of the samples that are not idle.
 */
#define FEWEST_THREADS 0.25
enum { BUSY_ONE_IN = 10, FEWEST_SAMPLES = 5, MOST_FINDINGS = 10, MOST_DEADLOCKS = 5 };

/* Some queueing is the lot of any thread, and a little is pmp's own doing. */
#define FEWEST_QUEUED 0.5
enum { QUEUED_ONE_IN = 3, FEWEST_TICKS_FOR_QUEUEING = 10 };

const char *findings_kind_word(CauseKind kind)
{
    static const char *const words[CAUSE_KIND_COUNT] = {
        "deadlock", "stopped", "lock", "gil", "queued", "disk", "peer", "child", "cpu", "wait", "idle"};
    return words[kind];
}

static const char *process_name(const Profile *profile, const Cause *cause)
{
    return profile_string(
        profile, profile->processes.items[profile->threads.items[cause->thread_ids.items[0]].process].name);
}

/* The time on a CPU of the processes that have that much time queueing. */
static const Cause *cpu_beside(const Query *query, const Causes *causes, const Cause *queued)
{
    VECTOR_FOR_EACH (cause, causes)
        if (cause->kind == CAUSE_CPU &&
            !strcmp(process_name(query->profile, cause), process_name(query->profile, queued)))
            return cause;
    return NULL;
}

/* Its story is told by the finding on what it holds. */
static bool is_a_holders_wait(const Query *query, const Cause *cause)
{
    return cause->kind == CAUSE_WAIT &&
           profile_sample(query->profile, cause->sample_ids.items[0], NULL)->holds_up;
}

static bool stands_out(const Query *query, const Causes *causes, const Cause *cause, uint64_t busy)
{
    if (cause->kind == CAUSE_DEADLOCK || cause->kind == CAUSE_IDLE || cause->threads < FEWEST_THREADS ||
        cause->samples * BUSY_ONE_IN < busy ||
        (cause->samples < FEWEST_SAMPLES && (double)cause->samples < query->ticks))
        return false;
    if (cause->kind == CAUSE_QUEUED) {
        const Cause *cpu = cpu_beside(query, causes, cause);
        return query->ticks >= FEWEST_TICKS_FOR_QUEUEING && cause->threads >= FEWEST_QUEUED &&
               cause->samples * QUEUED_ONE_IN >= cause->samples + (cpu ? cpu->samples : 0);
    }
    bool says_where = *cause->places.items[0].label;
    return !is_a_holders_wait(query, cause) &&
           (says_where || (cause->kind != CAUSE_CPU && cause->kind != CAUSE_WAIT));
}

static void add_finding(Query *query, Findings *findings, const Cause *cause)
{
    const Cause *cpu = cause->kind == CAUSE_QUEUED ? cpu_beside(query, &findings->causes, cause) : NULL;
    Sentence sentence = sentences_for_cause(query, &findings->causes, cause, cpu ? cpu->threads : 0);
    Finding finding = {cause->kind, sentence.text, sentence.advice, .samples = cause->samples,
                       .cause = cause};
    VECTOR_FOR_EACH (id, &cause->thread_ids)
        if (query->profile->threads.items[*id].tid)
            VECTOR_PUSH(&finding.tids, query->profile->threads.items[*id].tid);
    VECTOR_PUSH(&findings->all, finding);
}

/* False if none of its threads is selected. */
static bool add_deadlock(Query *query, Findings *findings, const DeadlockMember *first, const Cause *stuck)
{
    Finding finding = {.kind = CAUSE_DEADLOCK, .deadlock = first};
    Map members = {0}, victims = {0};
    for (const DeadlockMember *member = first; member < first + first->length; member++) {
        map_insert(&members, (uint64_t)member->tid);
        VECTOR_PUSH(&finding.tids, member->tid);
    }
    VECTOR_FOR_EACH (id, &stuck->sample_ids) {
        const SampleKey *key = profile_sample(query->profile, *id, NULL);
        const Thread *thread = &query->profile->threads.items[key->thread];
        if (map_find(&members, (uint64_t)thread->tid))
            finding.samples += causes_sample_count(query, *id);
        else if (key->deadlock == DEADLOCK_VICTIM)
            map_insert(&victims, key->thread);
    }
    bool is_only = first->length == query->profile->deadlocked.count;
    if (finding.samples || (is_only && victims.count)) {
        Sentence sentence = sentences_for_deadlock(query->profile, first, is_only ? victims.count : 0);
        finding.text = sentence.text;
        finding.advice = sentence.advice;
        VECTOR_PUSH(&findings->all, finding);
    } else {
        VECTOR_FREE(&finding.tids);
    }
    map_deinit(&members);
    map_deinit(&victims);
    return finding.text;
}

Findings findings_list(Query *query)
{
    const Profile *profile = query->profile;
    Findings findings = {0};
    if (query->ticks <= 0)
        return findings;
    findings.causes = causes_list(query);
    uint64_t busy = 0;
    VECTOR_FOR_EACH (cause, &findings.causes) {
        busy += cause->kind == CAUSE_IDLE || cause->kind == CAUSE_DEADLOCK ? 0 : cause->samples;
        for (size_t i = 0, shown = 0;
             cause->kind == CAUSE_DEADLOCK && i < profile->deadlocked.count && shown < MOST_DEADLOCKS;
             i += profile->deadlocked.items[i].length)
            shown += add_deadlock(query, &findings, &profile->deadlocked.items[i], cause);
    }
    /* A wait that nothing explains comes after those that something does. */
    for (int vague = 0; vague < 2; vague++)
        VECTOR_FOR_EACH (cause, &findings.causes)
            if ((cause->kind == CAUSE_WAIT && !cause->blamed) == vague &&
                findings.all.count < MOST_FINDINGS && stands_out(query, &findings.causes, cause, busy))
                add_finding(query, &findings, cause);
    findings.idle = sentences_for_idle(query, &findings.causes, findings.all.count);
    return findings;
}

void findings_deinit(Findings *findings)
{
    VECTOR_FOR_EACH (finding, &findings->all) {
        free(finding->text);
        VECTOR_FREE(&finding->tids);
    }
    VECTOR_FREE(&findings->all);
    free(findings->idle);
    causes_deinit(&findings->causes);
}
