#include "arch/x86_64/stack_loads.h"

enum {
    FS_PREFIX = 0x64,
    GS_PREFIX = 0x65,
    REX = 0x40,
    REX_W = 8,
    REX_R = 4,
    REX_B = 1,
    ESCAPE = 0x0f,

    ADD_TO = 0x01,
    ADD_FROM = 0x03,
    ADD_TO_RAX = 0x05,
    SUBTRACT_TO = 0x29,
    SUBTRACT_FROM = 0x2b,
    SUBTRACT_FROM_RAX = 0x2d,
    POP_REGISTER = 0x58,
    ADD_LONG = 0x81,
    ADD_SHORT = 0x83,
    EXCHANGE = 0x87,
    STORE = 0x89,
    LOAD = 0x8b,
    LEA = 0x8d,
    POP_MEMORY = 0x8f,
    EXCHANGE_RAX = 0x90,
    POP_FLAGS = 0x9d,
    RETURN = 0xc3,
    FLOAT_CONTROL = 0xd9,
    INDIRECT = 0xff,
    VECTOR_CONTROL = 0x0fae,

    JUMP_EXTENSION = 4,
    RAX = 0,
    RSP = 4,
    RBP = 5,
    NO_BASE = 16,
};

/* The fields of an instruction, read as if it had a ModRM byte. */
struct fields {
    unsigned opcode;
    unsigned in_opcode; /* The register in its low bits. */
    unsigned reg, base; /* `base` is the other register, or the one that an address starts from. */
    bool is_wide, has_memory;
};

static struct fields read_fields(const uint8_t *code, size_t size_bytes)
{
    uint8_t bytes[6] = {0};
    for (size_t i = 0; i < size_bytes && i < sizeof bytes; i++)
        bytes[i] = code[i];
    const uint8_t *at = bytes + (bytes[0] == FS_PREFIX || bytes[0] == GS_PREFIX);
    unsigned rex = (*at & 0xf0) == REX ? *at++ : 0, opcode = *at++;
    if (opcode == ESCAPE)
        opcode = opcode << 8 | *at++;
    unsigned mode = *at >> 6, base = *at & 7, extension = rex & REX_B ? 8 : 0;
    if (mode != 3 && base == RSP)
        base = at[1] & 7;
    return (struct fields){.opcode = opcode,
                           .in_opcode = (opcode & 7) | extension,
                           .reg = (*at >> 3 & 7) | (rex & REX_R ? 8 : 0),
                           .base = mode == 0 && base == RBP ? NO_BASE : base | extension,
                           .is_wide = rex & REX_W,
                           .has_memory = mode != 3};
}

static enum stack_load load_from_register(unsigned source)
{
    return source == RSP || source == RBP ? STACK_LOAD_NONE : STACK_LOAD_COMPUTED;
}

enum stack_load x86_stack_load(const uint8_t *code, size_t size_bytes)
{
    struct fields is = read_fields(code, size_bytes);
    bool names_sp = is.reg == RSP, other_is_sp = !is.has_memory && is.base == RSP;
    if (is.opcode == POP_REGISTER + RSP && is.in_opcode == RSP)
        return STACK_LOAD_CONTEXT;
    if (!is.is_wide)
        return STACK_LOAD_NONE;
    if ((is.opcode == EXCHANGE && names_sp != other_is_sp) ||
        (is.opcode == EXCHANGE_RAX + RSP && is.in_opcode == RSP))
        return STACK_LOAD_CONTEXT;
    if (is.opcode == STORE && other_is_sp)
        return load_from_register(is.reg);
    if (is.opcode == LOAD && names_sp && is.has_memory) /* A compiler keeps its own values by rbp. */
        return is.base == RBP ? STACK_LOAD_COMPUTED : STACK_LOAD_CONTEXT;
    if ((is.opcode == LOAD || is.opcode == LEA) && names_sp)
        return load_from_register(is.base);
    return STACK_LOAD_NONE;
}

/* Memory that alloca has just given holds nothing to read. */
static bool takes_from_stack(struct fields is)
{
    if ((is.opcode & ~7U) == POP_REGISTER || is.opcode == POP_MEMORY || is.opcode == POP_FLAGS ||
        is.opcode == RETURN)
        return true;
    if (is.opcode == ADD_SHORT || is.opcode == ADD_LONG)
        return is.is_wide && is.reg == RAX && !is.has_memory && is.base == RSP;
    return (is.opcode == LOAD || is.opcode == FLOAT_CONTROL || is.opcode == VECTOR_CONTROL) &&
           is.has_memory && is.base == RSP;
}

static bool leaves_frame(struct fields is)
{
    return (is.opcode == INDIRECT && is.reg == JUMP_EXTENSION) || (is.opcode == LOAD && is.reg == RBP) ||
           (is.opcode == STORE && !is.has_memory && is.base == RBP);
}

enum stack_load x86_refine_stack_load(enum stack_load load, const uint8_t *next_code, size_t size_bytes)
{
    struct fields next = read_fields(next_code, size_bytes);
    if (load != STACK_LOAD_COMPUTED)
        return load;
    return takes_from_stack(next) ? STACK_LOAD_CONTEXT : leaves_frame(next) ? STACK_LOAD_JUMP : load;
}

/* How far a register has come on the way from sp to the address of an alloca. */
enum descent { UNRELATED, COPY_OF_SP, FROM_SP };

static uint8_t after_arithmetic(uint8_t left, uint8_t right)
{
    return left || right ? FROM_SP : UNRELATED;
}

/* `descents` is by register. What this does not know leaves them alone. */
static void follow_descent(uint8_t *descents, struct fields is)
{
    uint8_t other = is.has_memory ? UNRELATED : descents[is.base];
    if (is.opcode == LOAD)
        descents[is.reg] = other;
    else if (is.opcode == LEA)
        descents[is.reg] = is.base == RBP ? FROM_SP : after_arithmetic(descents[is.base], UNRELATED);
    else if (is.opcode == ADD_FROM || is.opcode == SUBTRACT_FROM)
        descents[is.reg] = after_arithmetic(descents[is.reg], other);
    else if (is.opcode == ADD_TO_RAX || is.opcode == SUBTRACT_FROM_RAX)
        descents[RAX] = after_arithmetic(descents[RAX], UNRELATED);
    else if (is.has_memory)
        return;
    else if (is.opcode == STORE)
        descents[is.base] = descents[is.reg];
    else if (is.opcode == ADD_TO || is.opcode == SUBTRACT_TO)
        descents[is.base] = after_arithmetic(other, descents[is.reg]);
    else if (is.opcode == ADD_SHORT || is.opcode == ADD_LONG) /* Also sub and `and`. */
        descents[is.base] = after_arithmetic(other, UNRELATED);
}

/* Nothing is disassembled: bytes count if they look like an instruction on 64 bits. */
bool x86_loads_foreign_sp(const uint8_t *code, size_t size_bytes)
{
    enum { SHORTEST_BYTES = 3 };
    uint8_t descents[NO_BASE + 1] = {0};
    bool is_foreign = false;
    for (size_t i = 0; i + SHORTEST_BYTES <= size_bytes; i++) {
        if ((code[i] & 0xf8) != (REX | REX_W))
            continue;
        struct fields is = read_fields(code + i, size_bytes - i);
        descents[RSP] = COPY_OF_SP;
        if (x86_stack_load(code + i, size_bytes - i) == STACK_LOAD_COMPUTED) {
            unsigned source = is.opcode == STORE ? is.reg : is.base;
            is_foreign = source != RBP && descents[source] < (is.opcode == LEA ? COPY_OF_SP : FROM_SP);
        }
        follow_descent(descents, is);
    }
    return is_foreign;
}
