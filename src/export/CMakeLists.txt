pkg_check_modules(PACKERS REQUIRED IMPORTED_TARGET liblzma libzstd zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_export STATIC ${sources})
target_link_libraries(furrow_export PUBLIC furrow_analysis furrow_select furrow_symbols PRIVATE PkgConfig::PACKERS Zydis)
