# The language and the warnings, for sonde and its agents alike.
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 SONDE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wvla -Wundef -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(SONDE_WERROR)
  add_compile_options(-Werror)
endif()

# Most files include these, and reading them each time is a tenth of a build.
set(common_headers <base/buffer.h> <base/cursor.h> <base/intern.h> <base/map.h> <errno.h>
                   <inttypes.h> <linux/perf_event.h> <pthread.h>)
