/* inlined_arguments.c: a place in memory is never used. Compilers give one for a parameter's whole scope,
 * also for the instructions before the value is stored there. */
#include "symbols/functions/inlined_arguments.h"

#include <dwarf.h>

enum passing { PASSED_AS_INTEGER, PASSED_AS_FLOAT, PASSED_OTHERWISE };

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target) != NULL;
}

/* Of a parameter, or of a function's result. */
static enum passing passing_of(Dwarf_Die *die, unsigned *size_bytes)
{
    Dwarf_Die type;
    if (!follow(die, DW_AT_type, &type) || dwarf_peel_type(&type, &type) != 0)
        return PASSED_OTHERWISE;
    int tag = dwarf_tag(&type), size = dwarf_bytesize(&type);
    *size_bytes = sizeof(uint64_t);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
        return PASSED_AS_INTEGER;
    if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || size <= 0)
        return PASSED_OTHERWISE;
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = 0;
    dwarf_formudata(dwarf_attr(&type, DW_AT_encoding, &attribute), &encoding);
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
        return PASSED_AS_FLOAT;
    *size_bytes = (unsigned)size;
    return size <= (int)sizeof(uint64_t) ? PASSED_AS_INTEGER : PASSED_OTHERWISE;
}

/* Other languages have conventions of their own, and a structure may be returned through a first argument. */
static bool passes_in_order(Dwarf_Die *function)
{
    Dwarf_Die unit;
    unsigned size_bytes = 0;
    int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    bool is_fortran = language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
                      language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
                      language == DW_LANG_Fortran08;
    return !is_fortran && language != DW_LANG_Go &&
           (!dwarf_hasattr_integrate(function, DW_AT_type) ||
            passing_of(function, &size_bytes) != PASSED_OTHERWISE);
}

static struct inlined_argument read_expression(Dwarf_Attribute *attribute, Dwarf_Op *ops, size_t count)
{
    unsigned atom = count ? ops[0].atom : DW_OP_nop;
    if (count == 1 && atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        return (struct inlined_argument){ARGUMENT_REGISTER, .dwarf_register = atom - DW_OP_reg0};
    if (count != 2 || ops[1].atom != DW_OP_stack_value)
        return (struct inlined_argument){.form = ARGUMENT_UNKNOWN};
    int64_t number = (int64_t)ops[0].number;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return (struct inlined_argument){ARGUMENT_REGISTER, .dwarf_register = atom - DW_OP_breg0,
                                         .number = number};
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return (struct inlined_argument){ARGUMENT_CONSTANT, .number = atom - DW_OP_lit0};
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return (struct inlined_argument){ARGUMENT_CONSTANT, .number = number};
    Dwarf_Attribute indexed;
    Dwarf_Addr address = ops[0].number;
    if (atom == DW_OP_addr || (atom == DW_OP_addrx && dwarf_getlocation_attr(attribute, ops, &indexed) == 0 &&
                               dwarf_formaddr(&indexed, &address) == 0))
        return (struct inlined_argument){ARGUMENT_ADDRESS, .number = (int64_t)address};
    return (struct inlined_argument){.form = ARGUMENT_UNKNOWN};
}

/* Several places may follow each other at one address, all but the last with empty ranges. */
static struct inlined_argument locate(Dwarf_Die *parameter, uint64_t pc)
{
    Dwarf_Attribute attribute;
    Dwarf_Word constant = 0;
    if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &constant) == 0)
        return (struct inlined_argument){ARGUMENT_CONSTANT, .number = (int64_t)constant};
    Dwarf_Addr base = 0, start = 0, end = 0;
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    bool has_location = dwarf_attr(parameter, DW_AT_location, &attribute);
    for (ptrdiff_t at = 0;
         has_location && (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;)
        if (start == pc || (start < pc && pc < end))
            return read_expression(&attribute, ops, count);
    return (struct inlined_argument){.form = ARGUMENT_UNKNOWN};
}

/* The copy lists its parameters in any order, and may leave some out. */
static struct inlined_argument locate_in_copy(const struct scope *copy, const Dwarf_Die *declared)
{
    Dwarf_Die parent = copy->die, child, origin;
    for (int end = dwarf_child(&parent, &child); !end; end = dwarf_siblingof(&child, &child))
        if (follow(&child, DW_AT_abstract_origin, &origin) && origin.addr == declared->addr)
            return locate(&child, copy->entry);
    return (struct inlined_argument){.form = ARGUMENT_UNKNOWN};
}

/* Returns how many it has found, and whether the function has no others. */
static unsigned list_parameters(const struct scope *copy, struct inlined_argument *arguments, bool *are_all)
{
    Dwarf_Die die = copy->die, function, child;
    unsigned count = 0;
    if (!die.addr || !follow(&die, DW_AT_abstract_origin, &function) || !passes_in_order(&function))
        return 0;
    for (int end = dwarf_child(&function, &child); !end && count < EVENT_ARGUMENTS;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_unspecified_parameters || tag == DW_TAG_GNU_formal_parameter_pack)
            return count;
        unsigned size_bytes = 0;
        enum passing passing =
            tag == DW_TAG_formal_parameter ? passing_of(&child, &size_bytes) : PASSED_AS_FLOAT;
        if (passing == PASSED_OTHERWISE)
            return count;
        if (passing == PASSED_AS_INTEGER) {
            arguments[count] = locate_in_copy(copy, &child);
            arguments[count++].size_bytes = size_bytes;
        }
    }
    /* Line tables alone describe no parameters, and no types. */
    *are_all = count > 0 || dwarf_hasattr_integrate(&function, DW_AT_decl_line);
    return count;
}

void inlined_arguments_find(const struct scope *copy, struct inlined_argument arguments[EVENT_ARGUMENTS])
{
    bool are_all = false;
    for (unsigned i = list_parameters(copy, arguments, &are_all); i < EVENT_ARGUMENTS; i++)
        arguments[i] = (struct inlined_argument){.form = are_all ? ARGUMENT_ABSENT : ARGUMENT_UNKNOWN};
}

static bool takes_several_values(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base = 0, start = 0, end = 0;
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    struct inlined_argument last = {.form = ARGUMENT_UNKNOWN};
    bool has_location = dwarf_attr(parameter, DW_AT_location, &attribute);
    for (ptrdiff_t at = 0;
         has_location && (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
        struct inlined_argument next = read_expression(&attribute, ops, count);
        /* An offset also falls, when the function around the copy steps the register. */
        if (next.form == last.form && next.dwarf_register == last.dwarf_register &&
            (next.form == ARGUMENT_REGISTER ? next.number > last.number : next.number != last.number))
            return true;
        last = next.form == ARGUMENT_UNKNOWN ? last : next;
    }
    return false;
}

bool inlined_arguments_show_unrolling(const struct scope *copy)
{
    Dwarf_Die parent = copy->die, child;
    for (int end = !parent.addr || dwarf_child(&parent, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && takes_several_values(&child))
            return true;
    return false;
}
