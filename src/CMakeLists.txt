# Every folder but agent/, cli/ and tui/ is part of the library.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.c)
list(FILTER library_sources EXCLUDE REGEX "^${CMAKE_CURRENT_SOURCE_DIR}/(agent|cli|tui)/")
list(FILTER library_sources EXCLUDE REGEX "\\.bpf\\.c$")
if(IPT_INCLUDE_DIR)
  list(FILTER library_sources EXCLUDE REGEX "/trace/pt/absent\\.c$")
else()
  list(FILTER library_sources EXCLUDE REGEX "/trace/pt/[^/]*$")
  list(APPEND library_sources trace/pt/absent.c)
endif()
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.c tui/*.c)

file(GLOB web_sources CONFIGURE_DEPENDS
     ../web/page.html ../web/main.js ../web/*/*.js ../web/style/*.css)
add_custom_command(OUTPUT web_page.c
                   COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/web -DOUTPUT=web_page.c
                           -P ${PROJECT_SOURCE_DIR}/cmake/bundle_web.cmake
                   DEPENDS ${web_sources} ../cmake/bundle_web.cmake VERBATIM)
list(APPEND library_sources web_page.c)

add_library(sonde_objects OBJECT ${library_sources})
target_include_directories(sonde_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sonde_objects PUBLIC sonde_dependencies)
target_precompile_headers(sonde_objects PRIVATE ${common_headers})

include(${PROJECT_SOURCE_DIR}/cmake/bpf.cmake)
target_sources(sonde_objects PRIVATE ${bpf_folder}/counters_bpf.h)
set_source_files_properties(share/program.c PROPERTIES COMPILE_OPTIONS "-isystem${bpf_folder}")

# All of the library, for the command and the tests.
add_library(sonde_internal STATIC)
target_link_libraries(sonde_internal PUBLIC sonde_objects)

include(${PROJECT_SOURCE_DIR}/cmake/public_libraries.cmake)

# Apart from main(), so that the fuzz targets can run commands.
list(FILTER command_sources EXCLUDE REGEX "/cli/main.c$")
add_library(sonde_commands OBJECT ${command_sources})
target_link_libraries(sonde_commands PUBLIC sonde_internal)
target_precompile_headers(sonde_commands PRIVATE ${common_headers})

add_executable(sonde cli/main.c)
target_link_libraries(sonde PRIVATE sonde_commands)
