/* dwarf_names.c: libdw cannot go from an entry to the one around it, so a unit is indexed when a name in it
 * first needs that. Damaged DWARF may refer in circles, so every walk has a limit. */
#include "symbols/dwarf_names.h"

#include <dwarf.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "base/intern.h"
#include "base/map64.h"

enum { MAX_DEPTH = 64, MAX_NAME_BYTES = 4096 };

/* With -g1 or line tables only, a unit has no types, and so no parameters or namespaces. */
enum unit_detail { UNIT_WITHOUT_TYPES = 1, UNIT_WITH_TYPES };

/* All by the address of an entry's bytes. */
struct dwarf_names {
    struct map64 units;    /* The enum unit_detail of one that is indexed. */
    struct map64 owners;   /* The namespace, type, module or function around it. */
    struct map64 ordinals; /* Of a type without a name, among those of its owner. */
    struct map64 bare;     /* 1 if the name that was made for it is bare. */
    struct map64 made;     /* Its interned name. */
};

struct dwarf_names *dwarf_names_new(void)
{
    return g_new0(struct dwarf_names, 1);
}

void dwarf_names_free(struct dwarf_names *names)
{
    map64_clear(&names->units);
    map64_clear(&names->owners);
    map64_clear(&names->ordinals);
    map64_clear(&names->bare);
    map64_clear(&names->made);
    g_free(names);
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), target);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Die next;
    for (int i = 0;
         i < MAX_DEPTH && (follow(&die, DW_AT_abstract_origin, &next) ||
                           follow(&die, DW_AT_specification, &next) || follow(&die, DW_AT_signature, &next));
         i++)
        die = next;
    return die;
}

static bool is_class(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

/* `owner` is NULL at the top of the unit. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static void index_children(struct dwarf_names *names, Dwarf_Die *parent, const void *owner, uint64_t *unnamed,
                           int depth)
{
    Dwarf_Die die;
    for (int end = depth == MAX_DEPTH || dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block)
            index_children(names, &die, owner, unnamed, depth + 1);
        if (!is_class(tag) && tag != DW_TAG_namespace && tag != DW_TAG_module && tag != DW_TAG_subprogram)
            continue;
        if (owner)
            *map64_at(&names->owners, (uintptr_t)die.addr) = (uintptr_t)owner;
        if (is_class(tag) && !dwarf_diename(&die))
            *map64_at(&names->ordinals, (uintptr_t)die.addr) = ++*unnamed;
        index_children(names, &die, die.addr, &(uint64_t){0}, depth + 1);
    }
}

static bool has_types(Dwarf_Die *unit)
{
    Dwarf_Die die;
    for (int end = dwarf_child(unit, &die); !end; end = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) != DW_TAG_subprogram && dwarf_tag(&die) != DW_TAG_variable)
            return true;
    return false;
}

/* The unit that holds `die`. */
static enum unit_detail index_unit(struct dwarf_names *names, Dwarf_Die *die)
{
    Dwarf_Die unit;
    if (!dwarf_diecu(die, &unit, NULL, NULL))
        return UNIT_WITHOUT_TYPES;
    uint64_t *detail = map64_at(&names->units, (uintptr_t)unit.addr);
    if (!*detail) {
        *detail = has_types(&unit) ? UNIT_WITH_TYPES : UNIT_WITHOUT_TYPES;
        index_children(names, &unit, NULL, &(uint64_t){0}, 0);
    }
    return (enum unit_detail) * detail;
}

static bool owner_of(struct dwarf_names *names, Dwarf_Die *die, Dwarf_Die *owner)
{
    index_unit(names, die);
    void *found = GSIZE_TO_POINTER(map64_get(&names->owners, (uintptr_t)die->addr));
    return found && dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), found, owner);
}

/* gcc's names of the built-in types, where demanglers have others. */
static const char *base_type_name(const char *name)
{
    static const char *const pairs[][2] = {
        {"short int", "short"},
        {"long int", "long"},
        {"long long int", "long long"},
        {"short unsigned int", "unsigned short"},
        {"long unsigned int", "unsigned long"},
        {"long long unsigned int", "unsigned long long"},
        {"__int128 unsigned", "unsigned __int128"},
    };
    for (size_t i = 0; name && i < G_N_ELEMENTS(pairs); i++)
        if (g_str_equal(name, pairs[i][0]))
            return pairs[i][1];
    return name ? name : "?";
}

static const char *type_suffix(int tag)
{
    switch (tag) {
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_const_type:
        return " const";
    case DW_TAG_volatile_type:
        return " volatile";
    case DW_TAG_array_type:
        return " []";
    case DW_TAG_ptr_to_member_type:
        return " ::*";
    default:
        return "";
    }
}

struct name_writer {
    struct dwarf_names *names;
    GString *text;
    int steps_left;
};

static bool may_go_on(struct name_writer *writer)
{
    return --writer->steps_left > 0 && writer->text->len < MAX_NAME_BYTES;
}

// NOLINTBEGIN(misc-no-recursion): may_go_on bounds it.
static void put_qualified(struct name_writer *writer, Dwarf_Die *die);
static void put_parameters(struct name_writer *writer, Dwarf_Die *function);

/* The type that `user` has, or is made from. A parameter's own const is no part of its function's name. */
static void put_type_of(struct name_writer *writer, Dwarf_Die *user, bool is_parameter)
{
    Dwarf_Die type;
    if (!type_of(user, &type) || !may_go_on(writer)) {
        g_string_append(writer->text, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    bool adds_nothing = tag == DW_TAG_typedef || tag == DW_TAG_restrict_type ||
                        (is_parameter && (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type));
    if (tag == DW_TAG_base_type || tag == DW_TAG_unspecified_type) {
        g_string_append(writer->text, base_type_name(dwarf_diename(&type)));
    } else if (is_class(tag)) {
        put_qualified(writer, &type);
    } else {
        put_type_of(writer, &type, is_parameter && adds_nothing);
        g_string_append(writer->text, adds_nothing ? "" : type_suffix(tag));
        if (tag == DW_TAG_subroutine_type)
            put_parameters(writer, &type);
    }
}

static bool points_to_const(Dwarf_Die *parameter)
{
    Dwarf_Die type = *parameter;
    for (int i = 0; i < MAX_DEPTH && type_of(&type, &type); i++)
        if (dwarf_tag(&type) == DW_TAG_pointer_type)
            return type_of(&type, &type) && dwarf_tag(&type) == DW_TAG_const_type;
    return false;
}

/* Returns whether `this` is const. */
static bool put_parameter_list(struct name_writer *writer, Dwarf_Die *parent, size_t list_start)
{
    bool is_const = false;
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && may_go_on(writer); end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_GNU_formal_parameter_pack) {
            put_parameter_list(writer, &die, list_start);
        } else if (tag == DW_TAG_formal_parameter && dwarf_hasattr_integrate(&die, DW_AT_artificial)) {
            is_const |= points_to_const(&die);
        } else if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters) {
            g_string_append(writer->text, writer->text->len > list_start ? ", " : "");
            if (tag == DW_TAG_formal_parameter)
                put_type_of(writer, &die, true);
            else
                g_string_append(writer->text, "...");
        }
    }
    return is_const;
}

static void put_parameters(struct name_writer *writer, Dwarf_Die *function)
{
    g_string_append_c(writer->text, '(');
    bool is_const = put_parameter_list(writer, function, writer->text->len);
    g_string_append(writer->text, is_const ? ") const" : ")");
}

/* Such as main, or one that is extern "C". */
static bool is_unmangled(struct dwarf_names *names, Dwarf_Die *declaration)
{
    Dwarf_Die owner;
    return dwarf_hasattr(declaration, DW_AT_external) && !dwarf_hasattr(declaration, DW_AT_linkage_name) &&
           !owner_of(names, declaration, &owner);
}

static void put_qualified(struct name_writer *writer, Dwarf_Die *die)
{
    Dwarf_Die declaration = declaration_of(*die), owner;
    if (may_go_on(writer) && owner_of(writer->names, &declaration, &owner)) {
        put_qualified(writer, &owner);
        g_string_append(writer->text, "::");
    }
    const char *name = dwarf_diename(&declaration);
    int tag = dwarf_tag(&declaration);
    if (name)
        g_string_append(writer->text, name);
    else if (tag == DW_TAG_namespace)
        g_string_append(writer->text, "(anonymous namespace)");
    else
        g_string_append_printf(writer->text, "{unnamed#%" G_GUINT64_FORMAT "}",
                               map64_get(&writer->names->ordinals, (uintptr_t)declaration.addr));
    if (tag == DW_TAG_subprogram && !is_unmangled(writer->names, &declaration))
        put_parameters(writer, &declaration);
}
// NOLINTEND(misc-no-recursion)

/* As gfortran would have mangled it. */
static const char *make_fortran_name(struct dwarf_names *names, Dwarf_Die *declaration, const char *name)
{
    Dwarf_Die owner;
    if (!owner_of(names, declaration, &owner) || dwarf_tag(&owner) != DW_TAG_module || !dwarf_diename(&owner))
        return name;
    g_autofree char *mangled = g_strconcat("__", dwarf_diename(&owner), "_MOD_", name, NULL);
    return intern_string(mangled);
}

/* gcc gives a piece of a coroutine one parameter, whose type is called "MANGLED.Frame". NULL for others. */
static const char *coroutine_frame(Dwarf_Die *declaration)
{
    Dwarf_Die die;
    if (!dwarf_hasattr(declaration, DW_AT_artificial) || dwarf_child(declaration, &die) != 0 ||
        !type_of(&die, &die) || !type_of(&die, &die))
        return NULL;
    const char *name = dwarf_diename(&die);
    return name && g_str_has_suffix(name, ".Frame") ? name : NULL;
}

static const char *make_cpp_name(struct dwarf_names *names, Dwarf_Die *declaration, const char *name)
{
    enum { MAX_STEPS = 1000 };
    const char *frame = coroutine_frame(declaration);
    if (frame)
        return frame;
    /* gcc's other pieces, such as f._omp_fn.0, have their symbol for a name. */
    if (strchr(name, '.') && !strchr(name, '<'))
        return name;
    if (index_unit(names, declaration) != UNIT_WITH_TYPES) {
        *map64_at(&names->bare, (uintptr_t)declaration->addr) = !is_unmangled(names, declaration);
        return name;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    put_qualified(&(struct name_writer){names, text, MAX_STEPS}, declaration);
    return intern_string(text->str);
}

static const char *make_name(struct dwarf_names *names, Dwarf_Die *declaration, const char *name)
{
    Dwarf_Die unit;
    switch (dwarf_diecu(declaration, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return make_cpp_name(names, declaration, name);
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
        return make_fortran_name(names, declaration, name);
    default:
        return name;
    }
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

const char *dwarf_names_of_function(struct dwarf_names *names, Dwarf_Die *die)
{
    const char *linkage = text_of(die, DW_AT_linkage_name);
    linkage = linkage ? linkage : text_of(die, DW_AT_MIPS_linkage_name);
    if (linkage && !g_str_equal(linkage, "MAIN__"))
        return linkage;
    const char *name = text_of(die, DW_AT_name);
    if (!name)
        return linkage;
    Dwarf_Die declaration = declaration_of(*die);
    uint64_t *made = map64_at(&names->made, (uintptr_t)declaration.addr);
    if (!*made)
        *made = (uintptr_t)make_name(names, &declaration, name);
    return GSIZE_TO_POINTER(*made);
}

const void *dwarf_names_bare_origin(struct dwarf_names *names, Dwarf_Die *die)
{
    const void *origin = names->bare.count ? declaration_of(*die).addr : NULL;
    return origin && map64_get(&names->bare, (uintptr_t)origin) ? origin : NULL;
}
