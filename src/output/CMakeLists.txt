pkg_check_modules(PACKERS REQUIRED IMPORTED_TARGET liblzma libzstd zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_output STATIC ${sources})
target_link_libraries(furrow_output PUBLIC furrow_trace PRIVATE PkgConfig::PACKERS)
