#include "arch/path_search.h"

enum { EXIT_BUDGET = 4096 };

typedef VECTOR(Path) PathList;

typedef struct {
    Map seen; /* address: what path_visit noted there */
    PathList paths, after_calls;
    VECTOR(uint64_t) unreached; /* code after a jump or return, which only a jump table may lead to */
    Machine at_table_jump;
    bool has_table_jump, reached;
} Progress;

static void push_branch(PathList *paths, const Path *path, const Instruction *it)
{
    VECTOR_PUSH(paths, *path);
    paths->items[paths->count - 1].address = it->destination;
}

static void follow_to_pc(EntrySearch *search, Progress *progress, Path path)
{
    Machine *machine = &path.machine;
    while (search->budget && path.address >= search->function.start && path.address < search->function.end &&
           path_visit(search, &path, map_insert(&progress->seen, path.address))) {
        Instruction it = instruction_at(search->code, path.address);
        if (search->is_return ? is_call(&it) && it.next == search->pc : path.address == search->pc) {
            if (!progress->reached || machine_has_frame(machine))
                search->at_pc = *machine;
            progress->reached = true;
            if (!search->is_thorough && !search_style.counts_whole_paths)
                return;
        }
        search->budget -= falls_through(&it) || search_style.counts_whole_paths;
        /* machine_run takes a loop that probes the pages of a large frame in one step. */
        bool is_probe_loop =
            it.operation == OP_BRANCH && machine->compared != NO_REGISTER && it.destination < path.address;
        if (is_direct_jump(&it) && !is_probe_loop)
            push_branch(&progress->paths, &path, &it);
        /* A computed jump with nothing on the stack may be a tail call, so a later one replaces it. */
        if (it.operation == OP_JUMP_COMPUTED &&
            (!progress->has_table_jump || !machine_stack_has_grown(&progress->at_table_jump))) {
            progress->at_table_jump = *machine;
            progress->has_table_jump = true;
        }
        if (!falls_through(&it)) {
            VECTOR_PUSH(&progress->unreached, it.next);
            return;
        }
        machine_run(machine, &it);
        path.address = it.next;
        if (is_call(&it) && search_style.defers_calls) {
            VECTOR_PUSH(&progress->after_calls, path);
            return;
        }
    }
}

uint64_t after_padding(const Code *code, uint64_t address)
{
    for (Instruction it; (it = instruction_at(code, address)).operation == OP_NOP;)
        address = it.next;
    return address;
}

bool search_from_entry(EntrySearch *search)
{
    Progress progress = {0};
    follow_to_pc(search, &progress,
                 (Path){search->function.start, .machine = machine_start(search->code->word_size)});
    while (search->budget && (search->is_thorough || !progress.reached)) {
        PathList *next = progress.paths.count ? &progress.paths : &progress.after_calls;
        if (next->count) {
            follow_to_pc(search, &progress, next->items[--next->count]);
        } else if (progress.unreached.count && progress.has_table_jump) {
            uint64_t address = progress.unreached.items[--progress.unreached.count];
            if (search_style.skips_padding)
                address = after_padding(search->code, address);
            if (!map_find(&progress.seen, address))
                follow_to_pc(search, &progress, (Path){address, .machine = progress.at_table_jump});
        } else {
            break;
        }
    }
    map_deinit(&progress.seen);
    VECTOR_FREE(&progress.paths);
    VECTOR_FREE(&progress.after_calls);
    VECTOR_FREE(&progress.unreached);
    return progress.reached && search->budget;
}

bool arch_rule_from_entry(const Code *code, AddressRange function, uint64_t pc, bool is_return,
                          FrameRule *rule)
{
    EntrySearch search = {code, function, pc, is_return, .budget = FUNCTION_BUDGET};
    return search_from_entry(&search) && machine_rule_since_entry(&search.at_pc, is_return, rule);
}

static bool follow_to_return(const Code *code, Path path, PathList *paths, Map *seen, FrameRule *rule)
{
    for (Operation previous = OP_OTHER; seen->count < EXIT_BUDGET && !(*map_insert(seen, path.address))++;) {
        Instruction it = instruction_at(code, path.address);
        if (path_leaves_function(code, &path, &it, previous))
            return path_rule_at_return(&path, rule);
        if (is_direct_jump(&it))
            push_branch(paths, &path, &it);
        if (!falls_through(&it))
            break;
        path_run(code, &path, &it);
        path.address = it.next;
        previous = it.operation;
    }
    return false;
}

bool arch_rule_from_exit(const Code *code, uint64_t pc, bool is_return, FrameRule *rule)
{
    Path first = {pc, .machine = machine_start(code->word_size)};
    if (is_return)
        path_run(code, &first, &(Instruction){.operation = OP_CALL, .next = pc});
    PathList paths = {0};
    Map seen = {0};
    VECTOR_PUSH(&paths, first);
    bool found = false;
    for (size_t i = 0; i < paths.count && !found; i++)
        found = follow_to_return(code, paths.items[i], &paths, &seen, rule);
    VECTOR_FREE(&paths);
    map_deinit(&seen);
    return found;
}

bool arch_jumps_to(const Code *code, AddressRange function, uint64_t destination)
{
    uint64_t address = function.start;
    for (size_t budget = FUNCTION_BUDGET; budget && address < function.end; budget--) {
        Instruction it = instruction_at(code, address);
        if (is_direct_jump(&it) && it.destination == destination)
            return true;
        address = it.next;
    }
    return false;
}
