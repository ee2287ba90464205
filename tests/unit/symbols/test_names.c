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
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_match),
                                       cmocka_unit_test(cold_parts_are_fragments),
                                       cmocka_unit_test(nearest_come_first_and_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
