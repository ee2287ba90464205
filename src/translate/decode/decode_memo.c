/* decode_memo.c: an instruction's length is guessed from its first bytes, and the guess is proved by finding
 * those bytes: no instruction is the start of another. Direct branches differ all the time, and only in where
 * they lead, so they are remembered with a displacement of 0. */
#include "translate/decode/decode_memo.h"

#include "base/bytes.h"

enum { GUESS_BITS = 13, PLACE_BITS = 15, CHECK_BITS = 16, MAX_ENTRIES = 16384, GUESSING_BYTES = 3 };

/* Memory that is not used is never touched. */
struct decode_memo {
    uint8_t guesses[1 << GUESS_BITS]; /* The last two lengths that went with such first bytes. */
    struct place {
        uint16_t entry, check; /* More bits of the hash, which spare a look at the wrong entry. */
    } places[1 << PLACE_BITS];
    unsigned next_entry;
    struct decoded_instruction entries[MAX_ENTRIES];
};

struct memo_key {
    uint64_t low, high;
};

struct decode_memo *decode_memo_new(void)
{
    struct decode_memo *memo = g_malloc(sizeof *memo);
    memset(memo, 0, offsetof(struct decode_memo, entries) + sizeof *memo->entries);
    memo->next_entry = 1;
    return memo;
}

void decode_memo_free(struct decode_memo *memo)
{
    g_free(memo);
}

/* Reads INSTRUCTION_MAX_BYTES. */
static struct memo_key key_at(const uint8_t *bytes)
{
    return (struct memo_key){load_u64(bytes), load_u64(bytes + INSTRUCTION_MAX_BYTES - 8) >> 8};
}

static struct memo_key cut(struct memo_key key, unsigned length)
{
    return length < 8 ? (struct memo_key){key.low & ((UINT64_C(1) << 8 * length) - 1), 0}
                      : (struct memo_key){key.low, key.high & ((UINT64_C(1) << 8 * (length - 8)) - 1)};
}

static size_t hash(struct memo_key key, unsigned bits)
{
    return (key.low + key.high * 31) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline const struct decoded_instruction *find(const struct decode_memo *memo, struct memo_key key,
                                                     unsigned length)
{
    key = cut(key, length);
    size_t bits = hash(key, PLACE_BITS + CHECK_BITS);
    struct place place = memo->places[bits >> CHECK_BITS];
    if (place.check != (uint16_t)bits || length == 0)
        return NULL;
    const struct decoded_instruction *entry = &memo->entries[place.entry];
    struct memo_key held = cut(key_at(entry->bytes), length);
    return entry->length == length && held.low == key.low && held.high == key.high ? entry : NULL;
}

static enum decode_status recall(struct decode_memo *memo, struct memo_key key, size_t size_bytes,
                                 struct decoded_instruction *out)
{
    uint8_t *guess = &memo->guesses[hash(cut(key, GUESSING_BYTES), GUESS_BITS)];
    const struct decoded_instruction *entry = find(memo, key, *guess & 15);
    entry = entry ? entry : find(memo, key, *guess >> 4);
    for (unsigned length = 1; !entry && length < GUESSING_BYTES; length++)
        entry = find(memo, key, length);
    if (entry && entry->length <= size_bytes) {
        *out = *entry;
        return DECODE_OK;
    }
    enum decode_status status = decode_instruction((const uint8_t *)&key, size_bytes, out);
    if (status != DECODE_OK)
        return status;
    if (out->length >= GUESSING_BYTES && out->length != (*guess & 15))
        *guess = (uint8_t)(*guess << 4 | out->length);
    size_t bits = hash(cut(key, out->length), PLACE_BITS + CHECK_BITS);
    uint16_t number = (uint16_t)(memo->next_entry++ % MAX_ENTRIES);
    memo->places[bits >> CHECK_BITS] = (struct place){number, (uint16_t)bits};
    memo->entries[number] = *out;
    return DECODE_OK;
}

/* Of a call, jump or conditional branch without prefixes; or 0. */
static unsigned displacement_bytes(struct memo_key key, unsigned *offset)
{
    uint8_t first = (uint8_t)key.low, second = (uint8_t)(key.low >> 8);
    *offset = first == 0x0f ? 2 : 1;
    if (first == 0xeb || first >> 4 == 0x7)
        return 1;
    return first == 0xe8 || first == 0xe9 || (first == 0x0f && second >> 4 == 0x8) ? 4 : 0;
}

enum decode_status decode_recalling(struct decode_memo *memo, const uint8_t *bytes, size_t size_bytes,
                                    struct decoded_instruction *out)
{
    struct memo_key key = {0};
    if (size_bytes >= INSTRUCTION_MAX_BYTES)
        key = key_at(bytes);
    else
        memcpy(&key, bytes, size_bytes);
    size_bytes = MIN(size_bytes, INSTRUCTION_MAX_BYTES);
    unsigned offset = 0, width = displacement_bytes(key, &offset);
    enum decode_status status = recall(memo, width ? cut(key, offset) : key, size_bytes, out);
    if (status == DECODE_OK && width) {
        uint64_t displacement = key.low >> 8 * offset;
        out->immediate += width == 1 ? (int8_t)displacement : (int32_t)displacement;
        store_u64(out->bytes, cut(key, out->length).low);
    }
    return status;
}
