# NAME_fuzz.c becomes the libFuzzer program NAME_fuzz, which test_fuzz.py runs.
file(GLOB fuzz_sources CONFIGURE_DEPENDS *_fuzz.c)

add_library(fuzz_support OBJECT fuzz.c)
target_link_libraries(fuzz_support PUBLIC sonde_commands)

add_custom_target(fuzzers)
foreach(source IN LISTS fuzz_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support sonde_commands)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
target_link_options(system_fuzz PRIVATE LINKER:--wrap=open64,--wrap=fopen64)
