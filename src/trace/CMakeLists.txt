pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

add_library(furrow_trace STATIC
    access_plan.c
    access_reader.c
    block_decode.c
    block_encode.c
    block_store.c
    bytes.c
    catalog.c
    container.c
    cpu.c
    damage.c
    decoder.c
    encoder.c
    event_codec.c
    flow_codec.c
    frame.c
    merge.c
    player.c
    recipe.c
    records.c
    rows.c
    section.c
    timeline.c
    trace.c
    value_codec.c
    value_decode.c
    value_encode.c
    verify.c
    writer.c
)
target_link_libraries(furrow_trace PUBLIC furrow_host PRIVATE PkgConfig::ZSTD PkgConfig::XXHASH)
