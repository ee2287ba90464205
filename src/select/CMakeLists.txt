add_library(furrow_select STATIC selection.c)
target_link_libraries(furrow_select PUBLIC furrow_trace furrow_host)
