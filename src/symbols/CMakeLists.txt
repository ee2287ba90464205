pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(furrow_symbols STATIC debug_file.c elf_file.c elf_symbols.c locator.c)
target_link_libraries(furrow_symbols PUBLIC furrow_trace furrow_host PRIVATE PkgConfig::LIBELF PkgConfig::ZLIB iberty)
