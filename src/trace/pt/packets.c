#include "trace/pt/packets.h"

#include "arch/encoding.h"
#include "trace/pt/library.h"

struct sonde_error *pt_packets_read_header(const uint8_t *bytes, size_t size_bytes, uint64_t *tsc,
					   uint64_t *ip)
{
	struct pt_config config = { sizeof(config), (uint8_t *)bytes,
				    (uint8_t *)bytes + size_bytes };
	struct pt_packet_decoder *decoder = ipt.pt_pkt_alloc_decoder(&config);
	struct pt_packet packet;

	if (!decoder)
		return error_no_memory();
	*tsc = *ip = 0;
	ipt.pt_pkt_sync_set(decoder, 0);
	while (ipt.pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0 &&
	       packet.type != ppt_psbend) {
		const struct pt_packet_ip *place = &packet.payload.ip;

		if (packet.type == ppt_tsc)
			*tsc = packet.payload.tsc.tsc;
		/* Compressed addresses count from 0 after a PSB. */
		else if (packet.type == ppt_fup)
			*ip = place->ipc == pt_ipc_sext_48
				      ? (uint64_t)encoding_signed(place->ip, 48)
				      : place->ip;
	}
	ipt.pt_pkt_free_decoder(decoder);
	return NULL;
}
