#include "disasm/instruction_set.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/encoding.h"

bool words_contain(const char *words, const char *word)
{
	while (words && *words) {
		const char *rest = word;

		while (*rest && *words == *rest)
			words++, rest++;
		if (*words == '*' || (!*rest && (*words == ' ' || !*words)))
			return true;
		while (*words && *words++ != ' ')
			continue;
	}
	return false;
}

size_t decoding_four_bytes(const uint8_t code[2] UNUSED, enum arch_mode_hint mode UNUSED)
{
	return 4;
}

bool operand_number(const char *text, uint64_t *number)
{
	char *end;

	text += strspn(text, " #$");
	*number = strtoull(text, &end, 0);
	return end != text;
}

void decoding_show_address(struct decoding *decoding, uint64_t address)
{
	snprintf(decoding->address_text, sizeof(decoding->address_text), "0x%" PRIx64,
		 address & decoding->address_mask);
	decoding->operand_count = MAX(decoding->operand_count, 1);
	decoding->operands[decoding->operand_count - 1] = decoding->address_text;
}

void decoding_set_target(struct decoding *decoding, uint64_t address)
{
	decoding->instruction.has_target = true;
	decoding->instruction.target = address & decoding->address_mask;
	decoding_show_address(decoding, address);
}

void decoding_set_reference(struct decoding *decoding, uint64_t address)
{
	decoding->instruction.has_reference = true;
	decoding->instruction.reference = address & decoding->address_mask;
}

static uint32_t register_bit(int number)
{
	return number >= 0 && number < DECODING_REGISTERS ? UINT32_C(1) << number : 0;
}

void decoding_learn(struct decoding *decoding, int number, uint64_t value)
{
	decoding->known.mask |= register_bit(number);
	if (register_bit(number))
		decoding->known.values[number] = value;
}

void decoding_forget(struct decoding *decoding, int number)
{
	decoding->known.mask &= ~register_bit(number);
}

bool decoding_recall(const struct decoding *decoding, int number, uint64_t *value)
{
	if (!(decoding->known.mask & register_bit(number)))
		return false;
	*value = decoding->known.values[number];
	return true;
}

bool decoding_read(const struct decoding *decoding, uint64_t address, uint32_t *word)
{
	const struct code_memory *memory = &decoding->memory;
	uint8_t bytes[4];

	if (!memory->read || !memory->read(memory->context, address, bytes))
		return false;
	*word = encoding_le32(bytes);
	return true;
}
