file(GLOB sources CONFIGURE_DEPENDS *.c)
if(TARGET furrow_record)
    list(FILTER sources EXCLUDE REGEX "/job_none\\.c$")
else()
    list(FILTER sources EXCLUDE REGEX "/record[^/]*\\.c$")
endif()
if(FURROW_SANITIZE OR FURROW_FUZZ)
    list(FILTER sources EXCLUDE REGEX "/memory_allocator\\.c$")
endif()

file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_source_files_properties(report_files.S PROPERTIES
    OBJECT_DEPENDS "${page_files}" COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/page")

add_executable(furrow ${sources} report_files.S)
set_target_properties(furrow PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(furrow PRIVATE furrow_export furrow_analysis furrow_select furrow_symbols furrow_describe
    furrow_output Zydis ${CMAKE_DL_LIBS})
if(TARGET furrow_record)
    target_compile_definitions(furrow PRIVATE FURROW_CAN_RECORD)
    target_link_libraries(furrow PRIVATE furrow_record)
endif()
install(TARGETS furrow)
