/* furrow/markers.h: marks regions, objects and values for furrow, from C or C++. There is nothing to link.
 *
 *     FURROW_BEGIN();                        `record --markers` records the whole process from here...
 *     FURROW_END();                          ...to here. Pairs may nest, and may lie in different threads.
 *     FURROW_WATCH("grid", pointer, bytes);  Names a range of memory, for `--watch mark:grid`.
 *     FURROW_EVENT("round", value);          Records an integer or a pointer, every time.
 *     FURROW_VALUE("length", value);         The same on every Nth pass of a thread; `--sample-every` sets N.
 *
 * Each is a statement that evaluates its arguments once, puts them in registers and runs one no-op. The name
 * of an event or a value must be a string that never changes. Define FURROW_DISABLE to leave out the no-ops;
 * they are also left out where furrow cannot record. */
#ifndef FURROW_MARKERS_H
#define FURROW_MARKERS_H

#if defined(__x86_64__) && defined(__LP64__) && defined(__linux__) && defined(__GNUC__) &&                   \
    !defined(FURROW_DISABLE)

#ifdef __cplusplus
#define FURROW_NUMBER_(value) (static_cast<unsigned long>(::furrow_number_(value)))
extern "C++" {
template <typename Type> inline __attribute__((always_inline)) long furrow_number_(Type value)
{
    return static_cast<long>(value);
}
template <typename Type> inline __attribute__((always_inline)) long furrow_number_(Type *value)
{
    return reinterpret_cast<long>(value);
}
}
#else
#define FURROW_NUMBER_(value) ((unsigned long)(value))
#endif

/* nop qword [rip + offset], with the marker's kind in the idle bits of its REX prefix. Programs hold these
 * bytes, so they never change. */
#define FURROW_NOP_(kind, offset) ".byte 0x48 + " #kind ", 0x0f, 0x1f, 0x05\n\t.long " offset

/* The operand tells one FURROW_VALUE from another, however often the compiler copies it. */
#define FURROW_SITE_(line, number) ".Lfurrow_site_" #line "_" #number
#define FURROW_SITE_NOP_(line, number)                                                                       \
    ".ifndef " FURROW_SITE_(line, number) "\n\t.pushsection .rodata\n" FURROW_SITE_(                         \
        line,                                                                                                \
        number) ":\n\t.byte 0\n\t.popsection\n\t.endif\n\t" FURROW_NOP_(5, FURROW_SITE_(line,                \
                                                                                        number) " - . - 4")

#define FURROW_NAME_(name) "D"(&(name)[0])

#define FURROW_BEGIN() __asm__ __volatile__(FURROW_NOP_(1, "0") : : : "memory")
#define FURROW_END() __asm__ __volatile__(FURROW_NOP_(2, "0") : : : "memory")
#define FURROW_WATCH(name, pointer, bytes)                                                                   \
    __asm__ __volatile__(FURROW_NOP_(3, "0")                                                                 \
                         :                                                                                   \
                         : FURROW_NAME_(name), "S"(FURROW_NUMBER_(pointer)), "d"(FURROW_NUMBER_(bytes))      \
                         : "memory")
#define FURROW_EVENT(name, value)                                                                            \
    __asm__ __volatile__(FURROW_NOP_(4, "0") : : FURROW_NAME_(name), "S"(FURROW_NUMBER_(value)))
#define FURROW_VALUE(name, value)                                                                            \
    __asm__ __volatile__(FURROW_SITE_NOP_(__LINE__, __COUNTER__)                                             \
                         :                                                                                   \
                         : FURROW_NAME_(name), "S"(FURROW_NUMBER_(value)))

#else

#define FURROW_BEGIN() ((void)0)
#define FURROW_END() ((void)0)
#define FURROW_WATCH(name, pointer, bytes) ((void)(name), (void)(pointer), (void)(bytes))
#define FURROW_EVENT(name, value) ((void)(name), (void)(value))
#define FURROW_VALUE(name, value) ((void)(name), (void)(value))

#endif
#endif
