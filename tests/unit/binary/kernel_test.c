#include <fcntl.h>

#include "base/file.h"
#include "binary/binary.h"
#include "support/unit.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0001000)

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
			       "ffffffff81000000 T _text\n"
			       "ffffffff81000100 t __do_work\n"
			       "ffffffff81000100 T do_work\n"
			       "ffffffff81000200 T _etext\n"
			       "ffffffffc0001080 t disk_write\t[ram_disk]\n"
			       "ffffffffc0001000 t disk_read\t[ram_disk]\n";

struct machine {
	struct notes notes;
	struct binary_set *set;
	struct binary *kernel;
};

static void machine_free(struct machine *machine)
{
	binary_set_free(machine->set);
	notes_free(&machine->notes);
}

static struct binary *map(struct machine *machine, const char *path, uint64_t start)
{
	struct binary *binary;

	assert_ok(binary_set_get(machine->set,
				 &(struct binary_key){ path, .in_kernel = true, .start = start,
						       .size_bytes = 0x1000, .offset = start },
				 &binary));
	return binary;
}

/* A recording from some other machine, whose kernel was at @text. */
static void machine_init(struct machine *machine, const char *symfs, uint64_t text)
{
	assert_ok(directory_create("root/proc", 0700));

	CLEANUP(closep) int fd = creat("root/proc/kallsyms", 0600);

	assert_ok(fd_write_fully(fd, kallsyms, strlen(kallsyms), "kallsyms"));
	assert_ok(binary_set_new(&(struct binary_options){ symfs, .notes = &machine->notes,
							   .hostname = "elsewhere" },
				 &machine->set));
	machine->kernel = map(machine, "[kernel.kallsyms]_text", text);
}

static const char *name_at(struct binary *binary, uint64_t ip)
{
	uint64_t address;

	assert_true(binary_address(binary, ip, 0, 0, &address));

	const struct symbol *symbol = binary_find_symbol(binary, address, 0);

	return symbol ? symbol->name : "-";
}

TEST(a_module_is_named_only_where_it_was_loaded)
{
	CLEANUP(machine_free) struct machine machine = { NOTES_INIT };

	machine_init(&machine, "root", TEXT);

	struct binary *module = map(&machine, "/lib/modules/6/ram-disk.ko.xz", MODULE);

	assert_string_equal(binary_name(module), "[ram_disk]");
	assert_string_equal(name_at(module, MODULE + 0x7f), "disk_read");
	assert_string_equal(name_at(module, MODULE + 0x80), "disk_write");
	assert_string_equal(name_at(map(&machine, "[ram_disk]", MODULE - 0x1000), MODULE), "-");
	assert_string_equal(name_at(map(&machine, "[other]", MODULE), MODULE), "-");
}

TEST(symbols_from_another_boot_are_shifted_but_say_nothing_of_modules)
{
	CLEANUP(machine_free) struct machine machine = { NOTES_INIT };

	machine_init(&machine, "root", TEXT + 0x600000);
	assert_string_equal(name_at(machine.kernel, TEXT + 0x6001ff), "do_work");
	assert_string_equal(name_at(machine.kernel, TEXT + 0x600200), "-");
	assert_string_equal(name_at(map(&machine, "[ram_disk]", MODULE), MODULE), "-");
}

TEST(another_machines_addresses_never_get_this_kernels_names)
{
	CLEANUP(machine_free) struct machine machine = { NOTES_INIT };

	machine_init(&machine, NULL, TEXT);
	assert_string_equal(name_at(machine.kernel, TEXT + 0x100), "-");
	assert_string_equal(name_at(machine.kernel, TEXT + 0x10000), "-");
	assert_int_equal(machine.notes.warnings.strings.count, 1);
	assert_non_null(strstr(machine.notes.warnings.strings.items[0], "no names for the kernel"));
}

/* Any ELF file can play the kernel, with any of its symbols as the one that was recorded. */
TEST(vmlinux_is_found_by_its_build_id_and_shifted)
{
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;
	CLEANUP(elf_file_closep) struct elf_file *self = NULL;
	struct binary_key key = { "[kernel.kallsyms]name_at", .in_kernel = true, .offset = TEXT };
	struct binary *kernel;

	assert_ok(directory_create("boot", 0700));
	assert_int_equal(symlink("/proc/self/exe", "boot/vmlinux"), 0);
	assert_ok(elf_file_open("boot/vmlinux", &self));
	assert_ok(binary_set_new(&(struct binary_options){ "boot" }, &set));
	key.build_id = self->build_id;
	assert_ok(binary_set_get(set, &key, &kernel));
	assert_string_equal(name_at(kernel, TEXT + (uintptr_t)machine_init - (uintptr_t)name_at),
			    "machine_init");
	key.build_id.bytes[0]++;
	assert_ok(binary_set_get(set, &key, &kernel));
	assert_string_equal(name_at(kernel, TEXT), "-");
}

RUN_TESTS(cmocka_unit_test(vmlinux_is_found_by_its_build_id_and_shifted),
	  cmocka_unit_test(a_module_is_named_only_where_it_was_loaded),
	  cmocka_unit_test(symbols_from_another_boot_are_shifted_but_say_nothing_of_modules),
	  cmocka_unit_test(another_machines_addresses_never_get_this_kernels_names))
