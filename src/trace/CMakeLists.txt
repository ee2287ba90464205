pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

add_library(furrow_trace STATIC
    block_codec.c
    bytes.c
    encoder.c
    event_codec.c
    flow_codec.c
    frame.c
    recipe.c
    records.c
    section.c
    value_codec.c
    writer.c
)
target_link_libraries(furrow_trace PUBLIC furrow_host PRIVATE PkgConfig::ZSTD PkgConfig::XXHASH)
