pkg_check_modules(JSON REQUIRED IMPORTED_TARGET json-c)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_describe STATIC ${sources})
target_link_libraries(furrow_describe PUBLIC furrow_trace furrow_host PkgConfig::JSON)
