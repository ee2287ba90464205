/* thin_moves.c: a call with its return, and nothing between them, is a *pair*. A pair only ends the dead
 * frames at and below its slot. So the pairs and jumps within a call go when it returns, a pair replaces one
 * just before it with the same slot, and a jump goes if the move before has ended the same frames. */
#include "scan/chunks/thin_moves.h"

#include "arch/address_space.h"

static bool is_kind(const struct move *move, enum move_kind kind)
{
    return move->order % MOVE_KINDS == kind;
}

static bool returns_from(const struct move *move, const struct move *call)
{
    return is_kind(move, MOVE_RETURN) && is_kind(call, MOVE_CALL) &&
           call->sp + RETURN_ADDRESS_BYTES == move->sp;
}

static inline bool ends_with_pair(const struct move *moves, size_t count)
{
    return count >= 2 && returns_from(&moves[count - 1], &moves[count - 2]);
}

/* The count without the last pairs and jumps, as far as those stay within a frame with that slot. */
static size_t without_passing(const struct move *moves, size_t count, uint64_t slot)
{
    for (;;) {
        if (ends_with_pair(moves, count) && moves[count - 1].sp <= slot)
            count -= 2;
        else if (count && is_kind(&moves[count - 1], MOVE_JUMP) && moves[count - 1].sp <= slot)
            count--;
        else
            return count;
    }
}

static size_t add_return(struct move *moves, size_t count, struct move move)
{
    size_t outer = without_passing(moves, count, move.sp - RETURN_ADDRESS_BYTES);
    if (outer && returns_from(&move, &moves[outer - 1])) {
        count = outer;
        if (ends_with_pair(moves, count - 1) && moves[count - 2].sp == move.sp) {
            moves[count - 3] = moves[count - 1];
            count -= 2;
        }
    }
    moves[count] = move;
    return count + 1;
}

static bool is_idle_jump(const struct move *moves, size_t count, const struct move *jump)
{
    if (ends_with_pair(moves, count) && moves[count - 1].sp <= jump->sp)
        count -= 2;
    const struct move *before = count ? &moves[count - 1] : NULL;
    return before && (is_kind(before, MOVE_CALL) ? jump->sp <= before->sp
                                                 : is_kind(before, MOVE_JUMP) && jump->sp == before->sp);
}

size_t thin_moves(struct move *moves, size_t kept, size_t count)
{
    for (size_t i = kept; i < count; i++) {
        if (is_kind(&moves[i], MOVE_RETURN))
            kept = add_return(moves, kept, moves[i]);
        else if (!is_kind(&moves[i], MOVE_JUMP) || !is_idle_jump(moves, kept, &moves[i]))
            moves[kept++] = moves[i];
    }
    return kept;
}
