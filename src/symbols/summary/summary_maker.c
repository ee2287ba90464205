#include "symbols/summary/summary_maker.h"

#include <dwarf.h>
#include <gelf.h>

#include "symbols/locator.h"
#include "symbols/summary/value_flow.h"

enum { MAX_WRAPPER_BYTES = 1024, MAX_PASSING_SCOPES = 32, MAX_PREFIX_BYTES = 1 };

struct making {
    const struct summary_source *source;
    struct function_summary *summary;
    size_t unit;
    GPtrArray *originals; /* For each scope of the summary, its struct scope. */

    struct flow_code code;
    struct value_flow *flow; /* NULL until needed. */
};

/* ---- Scopes ---- */

/* The index of the first span that starts after the address. */
static guint span_after(const GArray *spans, uint64_t address)
{
    guint low = 0;
    for (guint high = spans->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(spans, struct scope_span, middle).span.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct span summary_extent(const struct summary_source *source, uint64_t address)
{
    const struct symbol *symbol = symbol_covering(source->symbols, source->symbol_count, address);
    if (symbol)
        return (struct span){symbol->address,
                             symbol->address + MIN(symbol->size, UINT64_MAX - symbol->address), 0};
    size_t unit = 0;
    if (!dwarf_units_find(source->units, address, &unit))
        return (struct span){0};
    GArray *spans = dwarf_units_scopes(source->units, unit);
    const struct scope_span *found = spans_find(spans, address);
    while (found && found->scope->caller)
        found = spans_find_next(spans, found, address);
    return found ? found->span : (struct span){0};
}

static const char *file_at(const struct making *making, uint64_t address)
{
    const struct line_span *line =
        spans_find(dwarf_units_lines(making->source->units, making->unit), address);
    return line ? line->place.file : NULL;
}

/* Returns the index of the scope, which is innermost at `address`. Where there are line tables only, a scope
 * has no declaration, and goes by the file of its code. */
static uint32_t add_scope(struct making *making, GArray *scopes, GHashTable *indexes,
                          const struct scope *scope, uint64_t address)
{
    guint first_new = scopes->len;
    g_autoptr(GPtrArray) chain = g_ptr_array_new();
    for (; scope && !g_hash_table_contains(indexes, scope); scope = scope->caller)
        g_ptr_array_add(chain, (void *)scope);
    uint32_t index = scope ? GPOINTER_TO_UINT(g_hash_table_lookup(indexes, scope)) : NO_SCOPE;
    for (guint i = chain->len; i-- > 0; index = first_new++) {
        const struct scope *added = chain->pdata[i], *inner = i > 0 ? chain->pdata[i - 1] : NULL;
        const char *file = added->declared.file ? added->declared.file
                           : inner              ? inner->called.file
                                                : file_at(making, address);
        g_array_append_vals(scopes, &(struct summary_scope){added->distinct_name, file, added->entry, index},
                            1);
        g_hash_table_insert(indexes, (void *)added, GUINT_TO_POINTER(first_new));
        g_ptr_array_add(making->originals, (void *)added);
    }
    return index;
}

static void add_scopes(struct making *making)
{
    struct function_summary *summary = making->summary;
    GArray *all = dwarf_units_scopes(making->source->units, making->unit);
    GArray *scopes = g_array_new(false, false, sizeof(struct summary_scope));
    GArray *spans = g_array_new(false, false, sizeof(struct summary_span));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    for (uint64_t address = summary->start, end = 0; address < summary->end; address = end) {
        guint next = span_after(all, address);
        end = next < all->len ? g_array_index(all, struct scope_span, next).span.start : UINT64_MAX;
        end = MIN(end, summary->end);
        const struct scope_span *found = spans_find(all, address);
        if (!found)
            continue;
        end = MIN(end, found->span.end);
        struct summary_span span = {address, end, add_scope(making, scopes, indexes, found->scope, address)};
        g_array_append_val(spans, span);
    }
    summary->has_lines = spans->len > 0 || file_at(making, summary->start);
    summary->scope_count = scopes->len;
    summary->span_count = spans->len;
    summary->scopes = (struct summary_scope *)g_array_free(scopes, false);
    summary->spans = (struct summary_span *)g_array_free(spans, false);
}

/* ---- Declarations ---- */

/* Without typedefs and qualifiers. False for void. */
static bool plain_type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static bool has_integer_parameter(Dwarf_Die *function, int least_bytes)
{
    Dwarf_Die die, type;
    for (int end = dwarf_child(function, &die); !end; end = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) == DW_TAG_formal_parameter && plain_type_of(&die, &type) &&
            dwarf_tag(&type) == DW_TAG_base_type && dwarf_bytesize(&type) >= least_bytes)
            return true;
    return false;
}

/* It takes an integer and returns `void *`, or takes a size_t and returns a pointer to bytes. An inlined copy
 * may lack the parameters that were optimised out, so its original is asked. */
static bool is_declared_like_allocator(const struct scope *scope)
{
    Dwarf_Die die = scope->die, pointer, target;
    Dwarf_Attribute attribute;
    if (!die.addr || !plain_type_of(&die, &pointer) || dwarf_tag(&pointer) != DW_TAG_pointer_type)
        return false;
    bool is_untyped = !plain_type_of(&pointer, &target);
    if (!is_untyped && (dwarf_tag(&target) != DW_TAG_base_type || dwarf_bytesize(&target) != 1))
        return false;
    dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &die);
    return has_integer_parameter(&die, is_untyped ? (int)sizeof(uint32_t) : (int)sizeof(uint64_t));
}

/* ---- Calls ---- */

static const char *function_name_at(uint64_t address, const void *context)
{
    const struct summary_source *source = context;
    const struct symbol *symbol = symbol_covering(source->symbols, source->symbol_count, address);
    return symbol && symbol->address == address ? symbol->name : NULL;
}

/* Linkers put the many relocations that have no symbol first, so the search goes backwards and ends there. */
static const char *slot_name_in(const struct module_file *file, Elf_Scn *section, uint32_t link,
                                uint64_t slot)
{
    Elf *elf = file->main.elf;
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Scn *table = elf_getscn(elf, link);
    const Elf64_Shdr *header = elf64_getshdr(table);
    GElf_Rela item;
    GElf_Sym symbol;
    for (int i = relocations && header ? (int)(relocations->d_size / sizeof item) : 0;
         i-- > 0 && gelf_getrela(relocations, i, &item);) {
        if (!GELF_R_SYM(item.r_info) &&
            file->arch->got_content((uint32_t)GELF_R_TYPE(item.r_info)) == GOT_OTHER)
            break;
        if (item.r_offset == slot &&
            gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(item.r_info), &symbol))
            return elf_strptr(elf, header->sh_link, symbol.st_name);
    }
    return NULL;
}

/* Code that is built with -fno-plt calls through the GOT. */
static const char *callee_name_at(uint64_t address, const void *context)
{
    const struct module_file *file = ((const struct summary_source *)context)->file;
    if (module_file_holds_code(file, address))
        return function_name_at(address, context);
    const char *name = NULL;
    for (Elf_Scn *section = NULL; !name && (section = elf_nextscn(file->main.elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_RELA && header->sh_flags & SHF_ALLOC)
            name = slot_name_in(file, section, header->sh_link, address);
    }
    return name;
}

static bool holds_any(const struct function_summary *summary, const struct summary_scope *scope,
                      const GArray *addresses)
{
    for (guint i = 0; i < addresses->len; i++) {
        const struct summary_scope *found = summary_scope_at(summary, g_array_index(addresses, uint64_t, i));
        while (found && found != scope)
            found = summary_scope_caller(summary, found);
        if (found)
            return true;
    }
    return false;
}

/* With `uses`, only the scopes that hold none of those addresses. */
static uint32_t allocator_scopes(const struct making *making, uint64_t address, const GArray *uses)
{
    const struct function_summary *summary = making->summary;
    const struct summary_scope *scope = summary_scope_at(summary, address);
    uint32_t found = 0;
    for (unsigned i = 0; scope && i < MAX_PASSING_SCOPES; i++, scope = summary_scope_caller(summary, scope))
        if (is_declared_like_allocator(making->originals->pdata[scope - summary->scopes]) &&
            !(uses && holds_any(summary, scope, uses)))
            found |= 1U << i;
    return found;
}

/* A large function is no wrapper, but it may have one inlined. */
static void follow_call(struct making *making, uint64_t pc, struct summary_call *call)
{
    bool is_small = making->code.end - making->code.start <= MAX_WRAPPER_BYTES;
    bool is_in_allocator = allocator_scopes(making, call->address, NULL) != 0;
    if (!is_small && !is_in_allocator)
        return;
    if (!making->flow) {
        making->flow = value_flow_new(&making->code);
        if (is_small)
            value_flow_follow_arguments(making->flow);
    }
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(uint64_t));
    value_flow_follow_result(making->flow, pc, call, uses);
    if (is_in_allocator)
        call->passing_scopes = allocator_scopes(making, call->address, uses);
}

static bool takes_function(const struct making *making, uint64_t pc, size_t length, uint64_t *target)
{
    const struct summary_source *source = making->source;
    const uint8_t *bytes = making->code.bytes + (pc - making->code.start);
    for (size_t i = 0; i < MIN(length, MAX_PREFIX_BYTES + 1); i++)
        if (source->file->arch->takes_address(bytes + i, length - i, pc + i, target) &&
            module_file_holds_code(source->file, *target) && function_name_at(*target, source))
            return true;
    return false;
}

static void add_calls(struct making *making)
{
    const struct flow_code *code = &making->code;
    GArray *calls = g_array_new(false, false, sizeof(struct summary_call));
    struct data_step step;
    for (uint64_t pc = code->start; pc < code->end; pc += step.length) {
        step = code->disassembler->data_step(code->bytes + (pc - code->start), code->end - pc, pc, false);
        bool leaves = step.kind >= STEP_JUMP && step.kind <= STEP_JUMP_MAYBE &&
                      (step.destination < code->start || step.destination >= code->end);
        struct summary_call call = {pc + step.length - 1, step.destination, .is_jump = leaves};
        if (step.kind == STEP_CALL || leaves)
            follow_call(making, pc, &call);
        else if (!(call.is_reference = takes_function(making, pc, step.length, &call.target)))
            continue;
        g_array_append_val(calls, call);
    }
    making->summary->call_count = calls->len;
    making->summary->calls = (struct summary_call *)g_array_free(calls, false);
}

struct function_summary *summary_make(const struct summary_source *source, struct span extent)
{
    struct function_summary *summary = g_new(struct function_summary, 1);
    *summary = (struct function_summary){extent.start, extent.end,
                                         .file_has_lines = dwarf_units_count(source->units) > 0};
    struct making making = {source, summary, .originals = g_ptr_array_new()};
    if (dwarf_units_find(source->units, extent.start, &making.unit))
        add_scopes(&making);

    size_t size_bytes = 0;
    const uint8_t *bytes = module_file_code(source->file, extent.start, &size_bytes);
    if (bytes) {
        making.code = (struct flow_code){disassembler_of(source->file->arch),
                                         bytes,
                                         extent.start,
                                         extent.start + MIN(size_bytes, extent.end - extent.start),
                                         callee_name_at,
                                         source};
        add_calls(&making);
    }
    g_clear_pointer(&making.flow, value_flow_free);
    g_ptr_array_unref(making.originals);
    return summary;
}
