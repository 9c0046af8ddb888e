# One static agent, for the architecture of the compiler. cmake/agents.cmake builds one of each.
cmake_minimum_required(VERSION 3.22)
project(sonde_agent VERSION ${SONDE_VERSION} LANGUAGES C)

cmake_path(SET src NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include(${src}/../cmake/compiler.cmake)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${src}
     ${PROJECT_SOURCE_DIR}/*.c
     ${src}/arch/*.c ${src}/base/*.c ${src}/capture/*.c ${src}/count/*.c ${src}/event/*.c
     ${src}/os/*.c ${src}/runtime/*.c ${src}/workload/*.c)
# These load libraries, which a static program cannot do. The linker drops what would call them.
list(REMOVE_ITEM sources arch/disassembler.c arch/llvm.c base/dynlib.c event/vendor.c)
list(APPEND sources
     binary/mapping_path.c binary/jit_file.c
     perfdata/build.c perfdata/meta.c perfdata/record.c perfdata/wall_clock.c
     record/jit_watch.c record/local.c record/map_follower.c
     remote/frame.c remote/link.c remote/protocol.c remote/squeeze.c remote/wire.c)
list(TRANSFORM sources PREPEND ${src}/)

add_executable(agent ${sources})
# Every connection checks the agent's checksum.
set_source_files_properties(${src}/base/hash.c PROPERTIES COMPILE_OPTIONS -O2)
set_target_properties(agent PROPERTIES OUTPUT_NAME sonde-agent-${SONDE_AGENT_ARCH})
target_include_directories(agent PRIVATE ${src} ${src}/../include)
target_compile_definitions(agent PRIVATE SONDE_AGENT)
# Size matters, as the agent crosses slow lines.
target_compile_options(agent PRIVATE -fno-pie -fno-asynchronous-unwind-tables -fno-unwind-tables)
target_link_options(agent PRIVATE -static -pthread -s -T${PROJECT_SOURCE_DIR}/no_unwind_tables.ld)
target_link_libraries(agent PRIVATE m)

find_library(ZSTD_LIBRARY libzstd.a HINTS ${SONDE_AGENT_ZSTD}/lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(ZSTD_LIBRARY)
  find_path(ZSTD_HEADERS zstd.h HINTS ${SONDE_AGENT_ZSTD}/include REQUIRED)
  # Last, so that a cross compiler takes nothing else from a folder of the host's.
  target_compile_options(agent PRIVATE -idirafter${ZSTD_HEADERS})
  target_link_libraries(agent PRIVATE ${ZSTD_LIBRARY})
else()
  target_compile_definitions(agent PRIVATE SONDE_WITHOUT_ZSTD)
endif()
