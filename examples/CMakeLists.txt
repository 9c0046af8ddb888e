# Linked as a user's program would be, so that it can reach only the public API.
add_executable(count_region count_region.c)
target_link_libraries(count_region PRIVATE sonde_shared)
add_executable(read_thread read_thread.c)
target_link_libraries(read_thread PRIVATE sonde_shared)

add_executable(print_samples print_samples.c)
target_link_libraries(print_samples PRIVATE sonde_recording)
