#include "query/findings.h"

#include <math.h>

#include "base/alloc.h"
#include "query/order.h"
#include "query/sentences.h"
#include "query/shape.h"

/* A cause stands out if it has this many threads on average, and this part of the samples that are not idle.
 */
#define FEWEST_THREADS 0.25
enum { BUSY_ONE_IN = 10, FEWEST_SAMPLES = 5, MOST_FINDINGS = 10, MOST_DEADLOCKS = 5 };
enum { MOST_STALL_FINDINGS = 3, LAST_PLACE_OF_A_STALL = 2, IMPORTING_ONE_IN = 4 };

/* Some queueing is the lot of any thread, and a little is pmp's own doing. */
#define FEWEST_QUEUED 0.5
enum { QUEUED_ONE_IN = 3, FEWEST_TICKS_FOR_QUEUEING = 10 };

const char *findings_kind_word(CauseKind kind)
{
    static const char *const words[CAUSE_KIND_COUNT] = {"deadlock", "stopped", "lock",   "gil",  "queued",
                                                        "disk",     "peer",    "child",  "cpu",  "wait",
                                                        "idle",     "stall",   "import", "crash"};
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

/* By function, the longest first in each. */
static int compare_stalls(const void *left_row, const void *right_row)
{
    const StallRow *left = left_row, *right = right_row;
    int order = strcmp(left->function, right->function);
    order = order ? order : ORDER_OF(stall_seconds(&right->stall), stall_seconds(&left->stall));
    order = order ? order : ORDER_OF(left->stall.time.start, right->stall.time.start);
    return order ? order : ORDER_OF(left->stall.tid, right->stall.tid);
}

static Finding describe_stalls(const Query *query, const StallRow *rows, size_t count)
{
    Finding finding = {.kind = CAUSE_STALL, .stall = &rows->stall};
    Map tids = {0};
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        seconds += stall_seconds(&rows[i].stall);
        if (!(*map_insert(&tids, (uint64_t)rows[i].stall.tid))++)
            VECTOR_PUSH(&finding.tids, rows[i].stall.tid);
    }
    map_deinit(&tids);
    double sample_seconds = profile_sample_seconds(query->profile);
    finding.samples = sample_seconds > 0 ? (uint64_t)fmin(round(seconds / sample_seconds), 0x1p53) : 0;
    Sentence sentence = sentences_for_stalls(query->profile, rows, count, finding.tids.count);
    finding.text = sentence.text;
    finding.advice = sentence.advice;
    return finding;
}

/* A stall is too brief to rank by its samples. It follows lasting trouble, but is among the first few. */
static void insert_early(Findings *findings, Finding finding, size_t earlier_stalls)
{
    size_t at = 0;
    while (at < findings->all.count && findings->all.items[at].kind != CAUSE_CPU &&
           findings->all.items[at].kind != CAUSE_WAIT &&
           (at < LAST_PLACE_OF_A_STALL + earlier_stalls || findings->all.items[at].kind == CAUSE_DEADLOCK))
        at++;
    VECTOR_PUSH(&findings->all, finding);
    memmove(findings->all.items + at + 1, findings->all.items + at,
            (findings->all.count - 1 - at) * sizeof finding);
    findings->all.items[at] = finding;
}

/* One finding for each of the functions that have the most time in stalls. */
static void add_stalls(Query *query, Findings *findings)
{
    findings->stalls = stalls_list(query);
    const StallRow *rows = findings->stalls.items;
    size_t count = findings->stalls.count;
    if (!count)
        return;
    qsort(findings->stalls.items, count, sizeof *rows, compare_stalls);
    Ranks groups = {0};
    size_t *ends = xcalloc(count, sizeof *ends);
    for (size_t first = 0, end = 0; first < count; ends[first] = end, first = end) {
        uint64_t time = 0;
        for (; end < count && !strcmp(rows[end].function, rows[first].function); end++)
            time += (uint64_t)((rows[end].stall.time.end - rows[end].stall.time.start) / MILLISECOND);
        VECTOR_PUSH(&groups, (Rank){.first = time, .tie = first, .row = (uint32_t)first});
    }
    order_ranks(&groups);
    for (size_t i = 0; i < groups.count && i < MOST_STALL_FINDINGS; i++) {
        size_t first = groups.items[i].row;
        insert_early(findings, describe_stalls(query, rows + first, ends[first] - first), i);
    }
    free(ends);
    VECTOR_FREE(&groups);
}

/* It says more than the CPU's finding would, of the same time. */
static void add_imports(Query *query, Findings *findings, uint64_t busy)
{
    ImportTree tree = import_tree_build(query);
    if (tree.total >= FEWEST_SAMPLES && tree.total * IMPORTING_ONE_IN >= busy && tree.rows.count) {
        Sentence sentence = sentences_for_imports(&tree, busy);
        insert_early(findings, (Finding){CAUSE_IMPORT, sentence.text, sentence.advice, .samples = tree.total},
                     0);
    }
    import_tree_deinit(&tree);
}

static bool has_crashed(const Query *query, const Cause *cause)
{
    return cause->thread_ids.count == 1 &&
           query->profile->threads.items[cause->thread_ids.items[0]].fault.signal;
}

static void add_crashes(Query *query, Findings *findings)
{
    VECTOR_FOR_EACH (thread, &query->profile->threads) {
        if (!thread->fault.signal || thread->latest == NO_ID || !causes_sample_count(query, thread->latest) ||
            findings->all.count == MOST_FINDINGS)
            continue;
        Sentence sentence = sentences_for_crash(query, thread);
        Finding finding = {CAUSE_CRASH, sentence.text, sentence.advice, .samples = 1};
        VECTOR_PUSH(&finding.tids, thread->tid);
        VECTOR_PUSH(&findings->all, finding);
    }
}

Findings findings_list(Query *query)
{
    const Profile *profile = query->profile;
    Findings findings = {0};
    if (query->ticks <= 0)
        return findings;
    findings.causes = causes_list(query);
    add_crashes(query, &findings);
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
                findings.all.count < MOST_FINDINGS && !has_crashed(query, cause) &&
                stands_out(query, &findings.causes, cause, busy))
                add_finding(query, &findings, cause);
    add_imports(query, &findings, busy);
    add_stalls(query, &findings);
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
    VECTOR_FREE(&findings->stalls);
}
