# Makes python/furrow in the build folder an importable package: links to the sources, and the library.
set(package ${CMAKE_CURRENT_BINARY_DIR}/furrow)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/furrow furrow/*.py furrow/py.typed)
foreach(file ${files})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/furrow/${file} ${package}/${file} SYMBOLIC)
endforeach()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
add_library(furrow_python MODULE native/arrow.c native/capsule.c)
target_link_libraries(furrow_python PRIVATE furrow_library_code)
target_link_options(furrow_python PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions)
set_target_properties(furrow_python PROPERTIES LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${package})
