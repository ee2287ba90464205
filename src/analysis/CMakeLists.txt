pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(furrow_analysis STATIC ${sources})
target_link_libraries(furrow_analysis PUBLIC furrow_select m PkgConfig::SQLITE PRIVATE Zydis)
