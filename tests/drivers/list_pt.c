/*
 * usage: list_pt branches|packets FILE [JOBS]
 * Prints each record that an Intel PT trace decodes to, or the type of each packet.
 */
#include <inttypes.h>

#include "trace/pt/decode.h"
#include "trace/pt/input.h"
#include "trace/pt/library.h"

static struct sonde_error *print_branch(void *context UNUSED, const struct branch *branch)
{
	static const char *const kinds[BRANCH_SAMPLE + 1] = {
		"call",  "return", "jump",  "syscall", "interrupt", "resume", "abort",
		"start", "stop",   "error", "end",     "mark",      "name",   "frequency",
	};

	printf("%" PRId32 " %" PRIu64 " %s %" PRIx64 " %" PRIx64 "\n", branch->tid, branch->time,
	       kinds[branch->kind], branch->from.address, branch->to.address);
	return NULL;
}

static struct sonde_error *list_branches(struct recording *recording, unsigned int jobs)
{
	CLEANUP(function_table_free) struct function_table functions = { 0 };

	return pt_decode(recording, &(struct pt_options){ jobs, .keeps_local_jumps = true },
			 &(struct branch_sink){ print_branch, .functions = &functions });
}

static struct sonde_error *list_chunk(const struct pt_chunk *chunk)
{
	/* As perf has them. */
	static const char *const names[UINT8_MAX] = {
		[ppt_pad] = "PAD",         [ppt_psb] = "PSB",   [ppt_psbend] = "PSBEND",
		[ppt_fup] = "FUP",         [ppt_tip] = "TIP",   [ppt_tip_pge] = "TIP.PGE",
		[ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_8] = "TNT", [ppt_tnt_64] = "TNT",
		[ppt_mode] = "MODE",       [ppt_pip] = "PIP",   [ppt_cbr] = "CBR",
		[ppt_tsc] = "TSC",         [ppt_tma] = "TMA",   [ppt_mtc] = "MTC",
		[ppt_cyc] = "CYC",         [ppt_ovf] = "OVF",
	};
	uint8_t *bytes = (uint8_t *)chunk->bytes;
	struct pt_config config = { sizeof(config), bytes, bytes + chunk->size_bytes };
	struct pt_packet_decoder *decoder = ipt.pt_pkt_alloc_decoder(&config);
	struct pt_packet packet;

	if (!decoder)
		return error_no_memory();
	ipt.pt_pkt_sync_set(decoder, 0);
	while (ipt.pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0)
		puts(names[packet.type] ?: "other");
	ipt.pt_pkt_free_decoder(decoder);
	return NULL;
}

static struct sonde_error *list_packets(struct recording *recording)
{
	CLEANUP(pt_input_free) struct pt_input input = { 0 };

	TRY(pt_require_decoder());
	TRY(pt_input_read(&input, recording));
	vec_for_each (stream, &input.streams)
		vec_for_each (chunk, &stream->chunks)
			if (chunk->size_bytes)
				TRY(list_chunk(chunk));
	return NULL;
}

static struct sonde_error *run(int argc, char **argv)
{
	CLEANUP(recording_closep) struct recording *recording = NULL;

	if (argc < 3)
		return error_new(SONDE_ERROR_USAGE, "usage: list_pt branches|packets FILE [JOBS]");
	TRY(recording_open(&(struct recording_options){ argv[2] }, &recording));
	if (equal_string(argv[1], "packets"))
		return list_packets(recording);
	return list_branches(recording, argv[3] ? strtoul(argv[3], NULL, 10) : 0);
}

int main(int argc, char **argv)
{
	CLEANUP(sonde_error_freep) struct sonde_error *error = run(argc, argv);

	if (error)
		fprintf(stderr, "%s\n", sonde_error_message(error));
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
