find_library(ZYDIS_LIBRARY Zydis REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_translate STATIC ${sources})
target_link_libraries(furrow_translate PUBLIC furrow_host ${ZYDIS_LIBRARY})
