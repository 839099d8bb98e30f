#include "tests/unit/unit.h"

int main(void)
{
	return test_store() + test_tracking() + test_replay() != 0;
}
