file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(furrow_analysis STATIC ${sources})
target_link_libraries(furrow_analysis PUBLIC furrow_select m PRIVATE Zydis)
