pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_trace STATIC ${sources})
target_link_libraries(furrow_trace PUBLIC furrow_host PRIVATE PkgConfig::ZSTD PkgConfig::XXHASH)
