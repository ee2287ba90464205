pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_symbols STATIC ${sources})
target_link_libraries(furrow_symbols PUBLIC furrow_trace furrow_host PRIVATE PkgConfig::LIBDW PkgConfig::LIBELF PkgConfig::ZLIB iberty)
