/*
 * Finds the commonest word of a made-up text, as often as its argument says, or else for two
 * seconds of CPU time. It has a flaw for a profile to find: its hash looks only at a word's first
 * letter.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps the program's few steps apart in a profile, even without debug info. */
#define STEP __attribute__((noinline))

enum {
	WORDS = 100000,
	VOCABULARY = 2000,
	BUCKETS = 4096
};

struct word {
	char letters[12];
};

struct entry {
	struct word word;
	unsigned int count;
	struct entry *next;
};

static struct word text[WORDS];
static struct entry entries[VOCABULARY];
static struct entry *buckets[BUCKETS];
static size_t entry_count;

STEP static void make_text(void)
{
	for (size_t i = 0; i < WORDS; i++) {
		unsigned int rank = random() % (1 + random() % VOCABULARY);

		snprintf(text[i].letters, sizeof(text[i].letters), "%c%x", 'a' + rank % 26, rank);
	}
}

static size_t hash_word(const struct word *word)
{
	return (unsigned char)word->letters[0] % BUCKETS;
}

STEP static struct entry *find_entry(const struct word *word)
{
	struct entry **bucket = &buckets[hash_word(word)];

	for (struct entry *entry = *bucket; entry; entry = entry->next)
		if (strcmp(entry->word.letters, word->letters) == 0)
			return entry;
	entries[entry_count] = (struct entry){ *word, 0, *bucket };
	*bucket = &entries[entry_count++];
	return *bucket;
}

STEP static void count_words(void)
{
	memset(buckets, 0, sizeof(buckets));
	entry_count = 0;
	for (size_t i = 0; i < WORDS; i++)
		find_entry(&text[i])->count++;
}

static int compare_counts(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->count < b->count) - (a->count > b->count);
}

STEP static const char *commonest_word(void)
{
	qsort(entries, entry_count, sizeof(*entries), compare_counts);
	return entries[0].word.letters;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	const char *word;

	do {
		make_text();
		count_words();
		word = commonest_word();
	} while (argc > 1 ? --rounds > 0 : clock() < 2 * CLOCKS_PER_SEC);
	printf("The commonest word is \"%s\".\n", word);
	return 0;
}
