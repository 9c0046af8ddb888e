# One static agent, for the architecture of the compiler. cmake/agents.cmake builds one of each.
cmake_minimum_required(VERSION 3.22)
project(sonde_agent VERSION ${SONDE_VERSION} LANGUAGES C)

cmake_path(SET src NORMALIZE ${PROJECT_SOURCE_DIR}/..)
include(${src}/../cmake/compiler.cmake)

# Whole folders, without their subfolders, which hold what needs a library that an agent lacks. As
# they form an archive, the linker takes only what is used.
set(folders base os os/search arch event workload count perfdata capture runtime runtime/hotspot
            runtime/python runtime/v8 collect protocol)
list(TRANSFORM folders REPLACE ".+" "${src}/\\0/*.c" OUTPUT_VARIABLE patterns)
file(GLOB library_sources CONFIGURE_DEPENDS ${patterns})
file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(library STATIC ${library_sources})
add_executable(agent ${sources})
# Every connection checks the agent's checksum.
set_source_files_properties(${src}/base/hash.c PROPERTIES COMPILE_OPTIONS -O2
                                                          SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(agent PROPERTIES OUTPUT_NAME sonde-agent-${SONDE_AGENT_ARCH})
target_include_directories(library PUBLIC ${src} ${src}/../include)
target_compile_definitions(library PUBLIC SONDE_AGENT)
target_precompile_headers(library PRIVATE ${common_headers})
# Size matters, as the agent crosses slow lines.
target_compile_options(library PUBLIC -fno-pie -fno-asynchronous-unwind-tables -fno-unwind-tables)
target_link_options(agent PRIVATE -static -pthread -s -T${PROJECT_SOURCE_DIR}/no_unwind_tables.ld)
target_link_libraries(agent PRIVATE library m)

find_library(ZSTD_LIBRARY libzstd.a HINTS ${SONDE_AGENT_ZSTD}/lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(ZSTD_LIBRARY)
  find_path(ZSTD_HEADERS zstd.h HINTS ${SONDE_AGENT_ZSTD}/include REQUIRED)
  # Last, so that a cross compiler takes nothing else from a folder of the host's.
  target_compile_options(library PUBLIC -idirafter${ZSTD_HEADERS})
  target_link_libraries(library PUBLIC ${ZSTD_LIBRARY})
else()
  target_compile_definitions(library PUBLIC SONDE_WITHOUT_ZSTD)
endif()
