/* Ways into a function that its name does not show. Each is taken a different number of times. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#ifdef LIBRARY
static volatile int sink;

int old_work(void);
int new_work(void);
int chosen(void);

int old_work(void)
{
	return sink + 1;
}

int new_work(void)
{
	return sink + 2;
}
__asm__(".symver old_work,work@OLD\n.symver new_work,work@@NEW");

static int plain_variant(void)
{
	return sink + 3;
}

static int fancy_variant(void)
{
	return sink + 4;
}

__attribute__((used)) static int (*resolve(void))(void)
{
	return sink ? plain_variant : fancy_variant;
}

int chosen(void) __attribute__((ifunc("resolve")));
#else
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

int work(void), older_work(void), chosen(void);
__asm__(".symver older_work,work@OLD");

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore;

__attribute__((noinline)) static int hidden(int value)
{
	__asm__ volatile("");
	return value + 1;
}

/* It ends by jumping into the C library. */
__attribute__((noinline)) static int nap(void)
{
	return usleep(5000);
}

int main(void)
{
	wchar_t text[4];
	int sum = 0;

	for (int i = 0; i < 20; i++) {
		sum += (i < 3 ? work() : 0) + (i < 5 ? older_work() : 0) + (i < 7 ? chosen() : 0);
		sum += (i < 11 ? hidden(sum) % 2 : 0) + (i < 13 ? nap() : 0);
		sum += i < 17 && wcscpy(text, L"abc"); /* an ifunc in the C library */
		if (shop_order_semaphore)
			STAP_PROBE1(shop, order, i);
	}
	return !sum;
}
#endif
