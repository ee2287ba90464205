set(image ${CMAKE_CURRENT_BINARY_DIR}/runtime.bin)
add_custom_command(OUTPUT ${image} DEPENDS furrow_runtime
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:furrow_runtime> ${image})
set_source_files_properties(runtime_image.S PROPERTIES
    OBJECT_DEPENDS ${image} INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(furrow_record STATIC ${sources} remote_stub.S runtime_image.S ../guest/filter.c)
target_link_libraries(furrow_record PUBLIC furrow_output furrow_translate furrow_symbols furrow_trace)
