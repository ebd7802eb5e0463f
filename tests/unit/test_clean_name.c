#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/clean_name.h"

typedef const char *const Pair[2];

static void check(const Pair *pairs, size_t count, Language language, const NameContext *context)
{
    for (size_t i = 0; i < count; i++) {
        CleanName name = clean_name(pairs[i][0], language, context);
        assert_string_equal(name.text, pairs[i][1]);
        free(name.text);
    }
}

static void compiler_suffixes_go(void **state)
{
    (void)state;
    static Pair pairs[] = {
        {"sem_wait@@GLIBC_2.34", "sem_wait"},
        {"take_gil.lto_priv.0", "take_gil"},
        {"f.constprop.1.isra.0.cold", "f"},
        {"f.part.2", "f"},
        {"f.cold", "f"},
        {"f.llvm.8123", "f"},
        {"f._omp_fn.3", "f [OpenMP]"},
        {"std.fs.File.clone", "std.fs.File.clone"},
        {"net.cold_start", "net.cold_start"},
        {"trailing_", "trailing_"},
        {".1", ".1"},
        {"", ""},
    };
    check(pairs, COUNT_OF(pairs), LANGUAGE_COUNT, &(NameContext){0});
}

static void cpp_and_rust_lose_parameters_and_hashes(void **state)
{
    (void)state;
    static Pair pairs[] = {
        {"_ZN3foo3barEii.isra.0", "foo::bar"},
        {"_ZNK4GridIiEclEiPKc", "Grid<int>::operator()"},
        {"_ZN3foo4nameB5cxx11Ev", "foo::name"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_ZZNK1A3runEiENKUlPKcE_clES1_", "A::run::{lambda#1}::operator()"},
        {"_ZZN1AclEiENKUlvE_clEv", "A::operator()::{lambda#1}::operator()"},
        {"_ZThn8_N1B3runEi", "non-virtual thunk to B::run"},
        {"_ZNSt8functionIFviEE4swapERS1_", "std::function<void (int)>::swap"},
        {"_ZN6shapes4main17h1f3a9c0b5d7e2468E.llvm.42", "shapes::main"},
        {"_ZN43_$LT$a..Grid$u20$as$u20$core..ops..Drop$GT$4drop17h1f3a9c0b5d7e2468E",
         "<a::Grid as core::ops::Drop>::drop"},
        {"_RNvNtCs1234_6shapes8geometry4show", "shapes::geometry::show"},
        {"_Znot_mangled", "_Znot_mangled"},
    };
    check(pairs, COUNT_OF(pairs), LANGUAGE_COUNT, &(NameContext){0});
}

/* Template arguments that each name the one before twice, so that the last is gigabytes long. */
static char *doubling_name(const char *start, const char *end)
{
    char *name = xasprintf("%s1AIiiE", start);
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        char *longer = xasprintf("%sS0_IS%c_S%c_E%s", name, *digit, *digit, digit[1] ? "" : end);
        free(name);
        name = longer;
    }
    return name;
}

static void expanding_name_is_cut(void **state)
{
    (void)state;
    char *mangled = doubling_name("_Z1fI", "Evv");
    CleanName name = clean_name(mangled, LANGUAGE_COUNT, &(NameContext){0});
    assert_true(text_starts_with(name.text, "f<A<int, int>, A<A<"));
    assert_true(text_ends_with(name.text, "..."));
    free(name.text);
    free(mangled);
}

static void name_that_would_hang_stays_mangled(void **state)
{
    (void)state;
    char *pack = doubling_name("_Z1fIDpFv", "EEvv");
    const char *binder = "_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g";
    Pair pairs[] = {{pack, pack}, {binder, binder}, {"_ZN4disp3runEv", "disp::run"}};
    check(pairs, COUNT_OF(pairs), LANGUAGE_COUNT, &(NameContext){0});
    free(pack);
}

static void go_keeps_its_dots(void **state)
{
    (void)state;
    static Pair pairs[] = {{"main.init.0", "main.init.0"}, {"runtime.futex.abi0", "runtime.futex"}};
    check(pairs, COUNT_OF(pairs), LANGUAGE_COUNT, &(NameContext){.is_go = true});
}

static void fortran_reads_as_its_source(void **state)
{
    (void)state;
    static Pair pairs[] = {
        {"__solver_MOD_relax", "solver::relax"},
        {"__heat_2d.parts_MOD_step", "heat_2d::step"},
        {"__solver_MOD_relax._omp_fn.0", "solver::relax [OpenMP]"},
        {"smooth_", "smooth"},
        {"master.0.smooth_", "smooth"},
        {"sweep.0", "sweep"},
    };
    check(pairs, COUNT_OF(pairs), LANGUAGE_FORTRAN, &(NameContext){0});
}

static void cython_reads_as_its_source(void **state)
{
    (void)state;
    static Pair pairs[] = {
        {"__pyx_pf_5cymod_score", "cymod.score"},
        {"__pyx_pf_2pk_6my_mod_2second_fn", "pk.my_mod.second_fn"},
        {"__pyx_pw_3mod_3sum_1d", "mod.sum_1d"},
        {"__pyx_pf_3mod_4load_data", "mod.load_data"},
        {"__pyx_pf_3mod_4Grid_data", "mod.Grid.data"},
        {"__pyx_pw_3mod_4Grid_1__init__", "mod.Grid.__init__"},
        {"__pyx_pw_3mod_4Grid_9__getitem__", "mod.Grid.__getitem__"},
        {"__pyx_pf_3mod_4Grid_4size___get__", "mod.Grid.size.__get__"},
        {"__pyx_f_3mod_4Grid_fill.isra.0", "mod.Grid.fill"},
        {"__pyx_fuse_0_1__pyx_f_3mod_scale", "mod.scale"},
        {"__pyx_pw_3mod_29__pyx_fuse_0__pyx_f_3mod_scale", "mod.scale"},
        {"__pyx_pw_3mod_29__pyx_fuse_0scale", "mod.scale"},
        {"__pyx_pw_3mod_2__pyx_lambda_funcdef_lambda1", "mod.<lambda>"},
        {"__pyx_gb_3mod_4Grid_14generator2", "mod.Grid.rows"},
        {"__pyx_gb_3mod_5first_2generator3", "mod.first.<genexpr>"},
        {"__pyx_pf_3mod_3par._omp_fn.0", "mod.par [OpenMP]"},
        {"__pyx_Upf_2pk_6my_mod_16gre_9dc75d", "pk.my_mod.größe"},
        {"__pyx_pymod_exec_mod", "mod.<module>"},
        {"_ZL21__pyx_pw_3mod_3sum_1dP7_objectS0_", "mod.sum_1d"},
    };
    static const char constants[] = "sum_1d\0load_data\0data\0rows";
    SymbolTable symbols = {0};
    range_table_add(&symbols.sized, 1, 2, (uintptr_t) "__pyx_pw_3mod_4Grid_13rows");
    check(pairs, COUNT_OF(pairs), LANGUAGE_COUNT,
          &(NameContext){.symbols = &symbols, .constants = cursor_over(constants, sizeof constants)});
    symbol_table_deinit(&symbols);
}

static void numba_reads_as_its_source(void **state)
{
    (void)state;
    static Pair pairs[] = {
        {"_ZN8__main__5relaxB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEdx", "relax"},
        {"_ZN7cpython8__main__5relaxB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEdx", "relax"},
        {"_ZN3pkg6solver4make12_3clocals_3e4stepB3v12B4c8tJEd", "pkg.solver.make.<locals>.step"},
    };
    check(pairs, COUNT_OF(pairs), LANGUAGE_COUNT, &(NameContext){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiler_suffixes_go),
        cmocka_unit_test(cpp_and_rust_lose_parameters_and_hashes),
        cmocka_unit_test(expanding_name_is_cut),
        cmocka_unit_test(name_that_would_hang_stays_mangled),
        cmocka_unit_test(go_keeps_its_dots),
        cmocka_unit_test(fortran_reads_as_its_source),
        cmocka_unit_test(cython_reads_as_its_source),
        cmocka_unit_test(numba_reads_as_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
