# libsonde.so and libsonde.a. Each holds only what the public functions reach, and so needs nothing
# but the C library.
set(version_script ${PROJECT_SOURCE_DIR}/src/libsonde.map)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_script})
file(STRINGS ${version_script} roots REGEX "sonde_")
list(TRANSFORM roots REPLACE "[^a-z]*(sonde_[a-z_]+).*" "--undefined=\\1")
list(FILTER roots INCLUDE REGEX "^--")

# A target needs one source of its own.
add_library(sonde_shared SHARED base/error.c)
target_link_libraries(sonde_shared PRIVATE sonde_internal)
target_include_directories(sonde_shared INTERFACE ${PROJECT_SOURCE_DIR}/include)
list(JOIN roots "," root_options)
target_link_options(sonde_shared PRIVATE LINKER:--version-script,${version_script},${root_options})
set_target_properties(sonde_shared PROPERTIES
                      OUTPUT_NAME sonde VERSION ${PROJECT_VERSION} SOVERSION 0)

# The archive is one object whose other names are local, so that none clashes with a program's own.
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/libsonde.a
                   COMMAND ${CMAKE_LINKER} --relocatable --gc-sections ${roots} -o libsonde.o
                           $<TARGET_FILE:sonde_internal>
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden --strip-unneeded libsonde.o
                   COMMAND ${CMAKE_COMMAND} -E rm -f ${PROJECT_BINARY_DIR}/libsonde.a
                   COMMAND ${CMAKE_AR} rcs ${PROJECT_BINARY_DIR}/libsonde.a libsonde.o
                   DEPENDS sonde_internal VERBATIM)
add_custom_target(sonde_archive ALL DEPENDS ${PROJECT_BINARY_DIR}/libsonde.a)
