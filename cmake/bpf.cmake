# Compiles the BPF program and embeds it in a header, so that nothing is compiled at run time.
find_program(BPF_COMPILER clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(bpf_folder ${PROJECT_BINARY_DIR}/bpf)
set(bpf_source ${PROJECT_SOURCE_DIR}/src/share/bpf/counters.bpf.c)
file(GLOB bpf_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/share/bpf/*.h)
file(MAKE_DIRECTORY ${bpf_folder})

# Linking drops the debug info, and keeps the types that libbpf needs.
add_custom_command(
  OUTPUT ${bpf_folder}/counters_bpf.h
  COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -I${PROJECT_SOURCE_DIR}/src
          -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -idirafter ${CMAKE_SYSROOT}/usr/include -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.
          -c ${bpf_source} -o compiled.o
  COMMAND ${BPFTOOL} gen object counters_bpf.o compiled.o
  COMMAND ${BPFTOOL} gen skeleton counters_bpf.o name counters_bpf > counters_bpf.h
  DEPENDS ${bpf_source} ${bpf_headers} ${PROJECT_SOURCE_DIR}/src/share/maps.h
  WORKING_DIRECTORY ${bpf_folder}
  VERBATIM)
