#include "tests/unit/unit.h"

int main(void)
{
	return test_store() + test_properties() + test_limits() + test_tracking() + test_replay() != 0;
}
