/* hidden.h: the build puts this before every file of the runtime. Nothing relocates the runtime's image, so
 * the compiler must reach every symbol relative to the pc, and never through a table of addresses. */
#pragma GCC visibility push(hidden)
