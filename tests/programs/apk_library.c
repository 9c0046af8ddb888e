/* A library that needs no loader. ENTRY and LEAF name its two functions. */
__attribute__((noinline)) static void LEAF(volatile char *page)
{
	*page = 1;
}

void ENTRY(char *page);

void ENTRY(char *page)
{
	LEAF(page);
}
