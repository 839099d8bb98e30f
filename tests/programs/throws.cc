// Throws through probed functions, and prints how often each was called and returned.
#include <cstdio>
#include <stdexcept>
#include <unistd.h>

namespace shop
{
__attribute__((noinline)) static int check(int order)
{
	if (order % 2)
		throw std::runtime_error("odd");
	usleep(2000);
	return order;
}

__attribute__((noinline)) static int sell(int order)
{
	return check(order) + 1;
}
} // namespace shop

int main(int argc, char **)
{
	int caught = 0, sum = 0;

	for (int order = 0; order < 40 * argc; order++) {
		try {
			sum += shop::sell(order);
		} catch (const std::exception &) {
			caught++;
			usleep(50000);
		}
	}
	printf("%d %d\n", caught, sum);
}
