file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_select STATIC ${sources})
target_link_libraries(furrow_select PUBLIC furrow_symbols furrow_trace furrow_host)
