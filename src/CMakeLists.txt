# Every folder but cli/ and remote/agent/ is part of the library.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.c)
list(FILTER library_sources EXCLUDE REGEX "^${CMAKE_CURRENT_SOURCE_DIR}/(cli|remote/agent)/")
list(FILTER library_sources EXCLUDE REGEX "\\.bpf\\.c$")
if(IPT_INCLUDE_DIR)
  list(FILTER library_sources EXCLUDE REGEX "/branch/pt/absent\\.c$")
else()
  list(FILTER library_sources EXCLUDE REGEX "/branch/pt/[^/]*$")
  list(APPEND library_sources branch/pt/absent.c)
endif()
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.c)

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

include(${PROJECT_SOURCE_DIR}/cmake/bpf.cmake)
target_sources(sonde_objects PRIVATE ${bpf_folder}/counters_bpf.h)
set_source_files_properties(share/program.c PROPERTIES COMPILE_OPTIONS "-isystem${bpf_folder}")

# All of the library, for the command and the tests.
add_library(sonde_static STATIC)
target_link_libraries(sonde_static PUBLIC sonde_objects)
set_target_properties(sonde_static PROPERTIES OUTPUT_NAME sonde_internal)

add_library(sonde_shared SHARED)
target_link_libraries(sonde_shared PRIVATE sonde_objects)
target_include_directories(sonde_shared INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_options(sonde_shared PRIVATE
                    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/libsonde.map)
set_target_properties(sonde_shared PROPERTIES OUTPUT_NAME sonde VERSION ${PROJECT_VERSION}
                      SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libsonde.map)

# libsonde.a is one object that holds what the public functions reach. Its other names are local, so
# that they cannot clash with a program's own.
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/libsonde.a
                   COMMAND ${CMAKE_LINKER} -r --gc-sections --gc-keep-exported -u sonde_error_free
                           -o libsonde.o --whole-archive $<TARGET_FILE:sonde_static>
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden --strip-unneeded libsonde.o
                   COMMAND ${CMAKE_AR} rcs ${PROJECT_BINARY_DIR}/libsonde.a libsonde.o
                   DEPENDS sonde_static VERBATIM)
add_custom_target(sonde_archive ALL DEPENDS ${PROJECT_BINARY_DIR}/libsonde.a)

# Apart from main(), so that the fuzz targets can run commands.
list(FILTER command_sources EXCLUDE REGEX "/cli/main.c$")
add_library(sonde_commands OBJECT ${command_sources})
target_link_libraries(sonde_commands PUBLIC sonde_static)

add_executable(sonde cli/main.c)
target_link_libraries(sonde PRIVATE sonde_commands)
