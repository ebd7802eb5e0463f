/* The diagnosis of a refusal, on supplied facts: no one machine has every cause. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "target/access.h"

#include <cmocka.h>

static AccessFacts denied(void)
{
    return (AccessFacts){.pid = 42,
                         .name = "server",
                         .owner = "www-data",
                         .denied = true,
                         .same_user = true,
                         .dumpable = true,
                         .same_user_namespace = true,
                         .yama_scope = YAMA_ABSENT};
}

static void assert_says(const AccessFacts *facts, const char *cause, const char *first_advice)
{
    Error error;
    assert_false(access_diagnose(facts, true, &error));
    error.advice[strcspn(error.advice, "\n")] = '\0';
    if (!strstr(error.message, "cannot sample 42 (server): ") || !strstr(error.message, cause) ||
        !strstr(error.advice, first_advice))
        fail_msg("%s\n%s", error.message, error.advice);
}

static void another_users_process(void **state)
{
    (void)state;
    AccessFacts facts = denied();
    facts.same_user = false;
    assert_says(&facts, "another user, www-data", "Run pmp as www-data");
    facts.yama_scope = 1; /* now becoming that user would not do */
    assert_says(&facts, "another user", "sudo pmp 42");
}

static void each_yama_scope(void **state)
{
    (void)state;
    AccessFacts facts = denied();
    facts.yama_scope = 1;
    assert_says(&facts, "ptrace_scope is 1", "pmp -- COMMAND");
    facts.yama_scope = 2;
    assert_says(&facts, "ptrace_scope is 2", "sudo pmp 42");
    facts.yama_scope = 3;
    assert_says(&facts, "ptrace_scope is 3", "reboot");
    facts.yama_scope = 1;
    facts.we_have_capability = true;
    assert_says(&facts, "security module", "log");
}

static void containers(void **state)
{
    (void)state;
    AccessFacts facts = denied();
    facts.we_are_root = true;
    facts.same_user = false;
    facts.yama_scope = 1;
    assert_says(&facts, "another user", "--cap-add=SYS_PTRACE");
    facts = denied();
    facts.seccomp_filtered = true;
    assert_says(&facts, "seccomp", "--cap-add=SYS_PTRACE");
    facts.same_user_namespace = false;
    assert_says(&facts, "user namespace", "on the host");
}

static void a_command_goes_by_its_name(void **state)
{
    (void)state;
    AccessFacts facts = denied();
    facts.yama_scope = 2;
    facts.subject = "make";
    facts.arguments = "-- COMMAND";
    Error error;
    assert_false(access_diagnose(&facts, true, &error));
    assert_non_null(strstr(error.message, "cannot sample make: "));
    assert_string_equal(error.advice, "Run it as root: sudo pmp -- COMMAND");
}

static void the_process_itself(void **state)
{
    (void)state;
    AccessFacts facts = denied();
    facts.dumpable = false;
    assert_says(&facts, "not dumpable", "sudo");
    facts.zombie = true;
    assert_says(&facts, "zombie", "");
    facts.kernel_thread = true;
    assert_says(&facts, "kernel thread", "");
}

static void a_tracer_matters_only_to_ptrace(void **state)
{
    (void)state;
    AccessFacts facts = {.pid = 42, .name = "server", .tracer = 7, .tracer_name = "gdb"};
    assert_says(&facts, "already traced by gdb (7)", "--stop=never");
    Error error;
    assert_true(access_diagnose(&facts, false, &error));
}

static void root_is_never_told_to_use_sudo(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits < 1U << 8; bits++) {
        AccessFacts facts = denied();
        facts.we_are_root = true;
        facts.same_user = bits & 1;
        facts.dumpable = bits & 2;
        facts.has_more_capabilities = bits & 4;
        facts.we_have_capability = bits & 8;
        facts.same_user_namespace = bits & 16;
        facts.seccomp_filtered = bits & 32;
        facts.yama_scope = (int)(bits >> 6);
        Error error;
        assert_false(access_diagnose(&facts, true, &error));
        assert_true(error.advice[0]);
        assert_null(strstr(error.advice, "sudo"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_users_process),
        cmocka_unit_test(each_yama_scope),
        cmocka_unit_test(containers),
        cmocka_unit_test(a_command_goes_by_its_name),
        cmocka_unit_test(the_process_itself),
        cmocka_unit_test(a_tracer_matters_only_to_ptrace),
        cmocka_unit_test(root_is_never_told_to_use_sudo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
