/* Loads a BPF program that counts for a while, prints "ready", and runs it until it is killed. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static const struct bpf_insn count[] = {
		{ .code = BPF_ALU64 | BPF_MOV, .imm = 4000 },
		{ .code = BPF_ALU64 | BPF_SUB, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = sizeof(count) / sizeof(*count),
				       .prog_name = "count_down" },
			      run;
	static char packet[64];

	load.insns = (uintptr_t)count;
	load.license = (uintptr_t) "";
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	puts("ready");
	fflush(stdout);
	while (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0)
		continue;
	return EXIT_FAILURE;
}
