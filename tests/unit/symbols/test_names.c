/* test_names.c: which symbols a typed name matches, and what is suggested when it matches none. */
#include "symbols/elf/names.h"
#include "unit.h"

#include <glib.h>

static const struct {
    const char *typed, *symbol;
    bool matches;
} cases[] = {
    {"f", "f", true},
    {" compute\r", "compute", true},
    {"compute", "compute_sum", false},
    {"compute", "compute.isra.0", true},
    {"compute", "compute.constprop.0.part.1.cold", true},
    {"compute.part.0", "compute", false},
    {"counter", "counter.3", true},
    {"main", "main.counter", false},
    {"malloc", "malloc@plt", false},
    {"malloc@plt", "malloc@plt", true},
    {"comp*", "compute", true},
    {"*put?", "compute.isra.0", true},
    {"[bc]ompute", "compute", true},
    {"_ZN2ns1fEi", "_ZN2ns1fEi.isra.0", true},
    {"ns::f", "_ZN2ns1fEi", true},
    {"ns::f", "_ZN2ns1fEi@plt", false},
    {"ns::f", "_ZN2ns2fgEi", false},
    {"f", "_ZN2ns1fEi", false},
    {"ns::*", "_ZN2ns1fEi", true},
    {"ns::f(int)", "_ZN2ns1fEi", true},
    {"ns::f(long)", "_ZN2ns1fEi", false},
    {"ns::f(int) [clone .isra.0]", "_ZN2ns1fEi.isra.0", true},
    {"ns::f(int,char const *)", "_ZN2ns1fEiPKc", true},
    {"ns::f", "_ZN2ns1fIiEEvT_", true},
    {"ns::f<int>", "_ZN2ns1fIiEEvT_", true},
    {"ns::f<long>", "_ZN2ns1fIiEEvT_", false},
    {"ns::f<int>(int)", "_ZN2ns1fIiEEvT_", true},
    {"void ns::f<int>(int)", "_ZN2ns1fIiEEvT_", true},
    {"std::vector::push_back", "_ZNSt6vectorIiSaIiEE9push_backERKi", true},
    {"std::vector<int, std::allocator<int>>::push_back", "_ZNSt6vectorIiSaIiEE9push_backERKi", true},
    {"Box::size()", "_ZNK3Box4sizeEv", true},
    {"Box::~Box", "_ZN3BoxD2Ev", true},
    {"Box::operator*", "_ZN3BoxdeEv", true},
    {"Box::operator[]", "_ZN3BoxixEm", true},
    {"Box::operator()", "_ZN3BoxclEv", true},
    {"Box::operator<<", "_ZN3BoxIiElsIcEEvT_", true},
    {"Box::operator<", "_ZN3BoxltIcEEvT_", true},
    {"Box::operator->", "_ZN3BoxIiEptEv", true},
    {"operator new", "_Znwm", true},
    {"label", "_Z5labelB5cxx11v", true},
    {"helper", "_ZN12_GLOBAL__N_16helperEv", true},
    {"table", "_ZL5table", true},
    {"counter", "_ZZ4stepvE7counter", true},
    {"step", "_ZZ4stepvE7counter", false},
    {"demo::work", "_ZN4demo4work17h0123456789abcdefE", true},
};

static void names_match(void **state)
{
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct name_pattern *pattern = name_pattern_new(cases[i].typed);
        if (name_pattern_matches(pattern, cases[i].symbol) != cases[i].matches)
            fail_msg("%s against %s", cases[i].typed, cases[i].symbol);
        name_pattern_free(pattern);
    }
}

static void functions_have_their_source_names(void **state)
{
    (void)state;
    static const struct {
        const char *symbol, *name;
        unsigned dialect;
    } names[] = {
        {"f.constprop.0.isra.0.cold", "f", DIALECT_C},
        {"f._omp_fn.12", "f", DIALECT_C},
        {"f.omp_outlined_debug__.3", "f", DIALECT_C},
        {"f.lto_priv.0", "f", DIALECT_C},
        {"f.__uniq.123.llvm.456", "f", DIALECT_C},
        {"f.arch_haswell", "f", DIALECT_C},
        {"f.resolver", "f.resolver", DIALECT_C},
        {"f@plt", "f@plt", DIALECT_C},
        {"JS:*fib /a/b.js:3.1", "JS:*fib /a/b.js:3.1", DIALECT_C},
        {"solve_", "solve_", DIALECT_C},
        {"solve_._omp_fn.0", "solve", DIALECT_FORTRAN},
        {"__grids_MOD_smooth.part.0", "grids::smooth", DIALECT_C},
        {"__libc_MOD_", "__libc_MOD_", DIALECT_C},
        {"main.cold", "main", DIALECT_C},
        {"main.cold", "main.cold", DIALECT_GO},
        {"main.f.func1.2", "main.f.func1.2", DIALECT_GO},
        {"runtime.memmove.abi0", "runtime.memmove", DIALECT_GO},
        {"_Z1fi.resume", "f(int)", DIALECT_C},
        {"_Z1fPZ1fiE11_Z1fi.Frame.actor.cold", "f(int)", DIALECT_C},
        {"_ZThn8_N1A1fEv", "A::f()", DIALECT_C},
        {"_ZTv0_n24_N1AD1Ev", "A::~A()", DIALECT_C},
        {"_ZTch0_v0_n32_N1A1fEv", "A::f()", DIALECT_C},
        {"_ZTh", "_ZTh", DIALECT_C},
        {"_ZN4demo8a..b$LT$4work17h0123456789abcdefE.llvm.42", "demo::a::b<::work", DIALECT_C},
        {"_RNvCs1234_4demo4work.llvm.42", "demo::work", DIALECT_C},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = name_of_function(names[i].symbol, names[i].dialect);
        assert_string_equal(name, names[i].name);
        struct name_pattern *pattern = name_pattern_new(name);
        assert_int_equal(name_pattern_fit(pattern, names[i].symbol, names[i].dialect), FIT_EXACT);
        name_pattern_free(pattern);
    }
}

static void cold_parts_are_fragments(void **state)
{
    (void)state;
    assert_true(name_is_fragment("f.cold") && name_is_fragment("f.part.0.cold.1"));
    assert_false(name_is_fragment("f.part.0") || name_is_fragment("main.colder"));
}

static void nearest_come_first_and_once(void **state)
{
    (void)state;
    assert_null(nearest_names_finish(nearest_names_new("f")));
    static const char *const offered[] = {"main", "compute_sum",     "compute.isra.0", "compute",
                                          "exit", "_ZN2ns6computEi", "compute@plt"};
    struct nearest_names *nearest = nearest_names_new("comput");
    for (size_t i = 0; i < G_N_ELEMENTS(offered); i++)
        nearest_names_offer(nearest, offered[i]);
    g_autofree char *list = nearest_names_finish(nearest);
    assert_string_equal(list, "ns::comput, compute, compute_sum");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match), cmocka_unit_test(functions_have_their_source_names),
        cmocka_unit_test(cold_parts_are_fragments), cmocka_unit_test(nearest_come_first_and_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
